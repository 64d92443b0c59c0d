"""The checks that `afterword doctor` runs."""
