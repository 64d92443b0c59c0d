"""What the local store and the PostgreSQL store share: the index, and all that is written to and read from it."""
