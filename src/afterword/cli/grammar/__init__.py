"""The commands and their flags, by topic. Nothing here imports a command's code, so that each starts quickly."""
