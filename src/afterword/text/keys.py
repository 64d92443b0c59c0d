"""Compares the keys that people type in settings and front matter."""

import re


def plain_key(key: str) -> str:
    """Return one spelling for `Superseded-By`, `superseded_by` and `supersededBy`."""
    return re.sub("[-_ ]", "", key.lower())
