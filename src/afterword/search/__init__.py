"""Finding memories and events."""
