"""Storage for events and memories: the store's interface, its two backends, and backup, restore and migration."""
