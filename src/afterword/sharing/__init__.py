"""Sharing projects with a team server or another machine."""
