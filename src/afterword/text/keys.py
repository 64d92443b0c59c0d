"""Compares the keys and labels that people type in settings, front matter and requests."""

import re


def plain_key(key: str) -> str:
    """Return one spelling for `Superseded-By`, `superseded_by` and `supersededBy`."""
    return re.sub("[-_ ]", "", key.lower())
