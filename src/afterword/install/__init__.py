"""Installs Afterword into agents, checks the install, and removes it."""
