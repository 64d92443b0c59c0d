"""The `import` and `bootstrap` commands."""
