"""The records, values and pure rules that all other packages share. Nothing here does I/O."""
