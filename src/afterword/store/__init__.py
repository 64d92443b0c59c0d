"""Where events and memories are kept."""
