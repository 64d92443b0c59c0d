"""Follows the notes that agents keep for themselves, so that the other agents get them. No such file is written."""
