"""Finds the passages that are about a file or a folder."""

import posixpath
import re
from collections.abc import Sequence

import numpy as np

from afterword.model.event import Kind
from afterword.model.memory import Memory
from afterword.model.vectors import Mask
from afterword.store.corpus import Corpus
from afterword.text.terms import query_terms


def rows_about(corpus: Corpus, possible_paths: Sequence[str]) -> Mask:
    """Return a mask of the passages about the first of these paths that the caller sees anything about."""
    for path in possible_paths:
        mask = corpus.rows_about_file(path) | _naming_a_file_in(corpus, path)
        if corpus.sees(np.flatnonzero(mask)).any():
            return mask
    return np.zeros(len(corpus.passages), bool)


def _naming_a_file_in(corpus: Corpus, folder: str) -> Mask:
    """Return a mask of the passages whose memory or message names a file in the folder.

    Not every folder has a term of its own, so those that have a word of its name are read.
    """
    passages = corpus.passages
    word = next(iter(query_terms(posixpath.basename(folder))), "")
    postings = corpus.postings(word, len(passages) * 100) if word else None
    rows = postings[0] if postings else np.zeros(0, int)
    # Tool calls are many, and the index lists their files.
    rows = rows[passages["type"][rows] != corpus.code(Kind.TOOL)]
    in_folder = re.compile(rf"(?<![\w./-])(?:\./)?{re.escape(folder)}/")
    naming = []
    for row, (item, text) in corpus.read(rows.tolist()).items():
        anchors = [anchor.file for anchor in item.anchors] if isinstance(item, Memory) else []
        if any(map(in_folder.search, [text, *anchors])):
            naming.append(row)
    return np.isin(passages["source"], passages["source"][naming])
