"""The store for any number of servers. The database is the truth, and the wiki a mirror."""
