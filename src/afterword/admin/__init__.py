"""Looking after the store: status, reindex, upkeep, backup, export and migrate."""
