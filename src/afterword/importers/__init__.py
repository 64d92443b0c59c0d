"""Imports past sessions, other tools' memories and a repository's own files."""
