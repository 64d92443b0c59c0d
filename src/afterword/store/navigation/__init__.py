"""The wiki's indexes, and the lists of links under its pages. They are derived, and are not in the journal."""
