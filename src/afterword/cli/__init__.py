"""What all commands share: declaring one, reading its input, printing its output, and calling the server."""
