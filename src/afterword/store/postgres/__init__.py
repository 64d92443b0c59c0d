"""The store for any number of servers. The database is the source of truth, and the wiki a mirror."""
