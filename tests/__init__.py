"""A folder for each package of the source, `e2e` for whole set-ups, and `repository` for docs and tooling."""
