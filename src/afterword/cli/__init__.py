"""The `afterword` command."""
