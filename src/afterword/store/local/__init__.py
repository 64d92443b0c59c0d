"""The store on one machine: journal, wiki and index."""
