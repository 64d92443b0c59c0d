"""Turns what an agent sent into redacted events, and stores or spools them. Also pausing and resuming."""
