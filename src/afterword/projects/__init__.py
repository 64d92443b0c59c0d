"""Projects: which one a folder belongs to, and renaming, merging and splitting them."""
