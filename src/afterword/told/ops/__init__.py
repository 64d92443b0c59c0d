"""The operations on what agents were told."""
