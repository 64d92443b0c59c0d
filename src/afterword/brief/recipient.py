"""Knows what the agent that gets a brief or a hint has already: its rules files and its native memory."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

from afterword.agents import AGENTS
from afterword.agents.rules_files import Workspace, read_rules
from afterword.memories.render import is_from_repository
from afterword.model.memory import Memory, Origin
from afterword.model.native_memory import native_agent
from afterword.redaction.cleaning import clean
from afterword.support.files import signature
from afterword.text.strings import sentences

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# A blank line, a heading, or the mark of a list item.
_BLOCK_START = re.compile(r"\n[ \t]*\n|^#.*|^[ \t>]*(?:[-*+]|\d+[.)])\s", re.MULTILINE)
_WORD = re.compile(r"""[^\s*_`"'“”‘’.,;:!()。！]+""")
_MAX_COMPARED_CHARS = 2_000
_clean_path = lru_cache(maxsize=64)(clean)


@dataclass(frozen=True)
class Recipient:
    """The agent that is to be told something, and where it works. Of an unknown agent, nothing is assumed."""

    agent: str = ""
    root: str = ""
    main_root: str = ""
    # Where its session began, from the root.
    folder: str = ""
    # When it loaded its rules files, if that was not just now. One that has changed since does not count.
    loaded_at: datetime | None = None

    def has(self, memory: Memory) -> bool:
        """Return whether the agent has the memory's content without being told."""
        if self.agent not in AGENTS or not self.root or memory.slot:
            return False
        if native_agent(memory) == self.agent and memory.origin is not Origin.PERSON and self._keeps(memory):
            return True
        return bool(self._rules_files) and (self._has_loaded_source(memory) or self._has_loaded_words(memory))

    def _keeps(self, memory: Memory) -> bool:
        """Return whether the note is in the agent's memory here, and not in that of another clone or machine."""
        path = (memory.imported_from or "").partition(":")[2]
        folder = self._memory_folder
        name = path.removeprefix(f"{_clean_path(folder)}/")
        return bool(folder) and name != path and os.path.isfile(f"{folder}/{re.sub(r'(?<=[.]md)#.*', '', name)}")

    def _has_loaded_source(self, memory: Memory) -> bool:
        """Return whether `bootstrap` took the memory from loaded files alone, and nobody has added to it."""
        is_copy = is_from_repository(memory) and any(anchor.hash for anchor in memory.anchors)
        if not is_copy or memory.edited_by_hand or memory.origin is not memory.saved_by.origin:
            return False
        # A linked or copied file has another name and the same text.
        return all(read_rules(os.path.join(self.root, anchor.file)) in self._texts for anchor in memory.anchors)

    def _has_loaded_words(self, memory: Memory) -> bool:
        """Return whether each of the memory's sentences is one of a loaded file. A part of one may say the opposite."""
        said = _sentences_of_memory(memory.text) if len(memory.text) <= _MAX_COMPARED_CHARS else frozenset()
        return bool(said) and said <= self._sentences

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(os.path.normpath(os.path.join(self.root, self.folder)), self.root, self.main_root or self.root)

    @cached_property
    def _memory_folder(self) -> str:
        agent = AGENTS[self.agent]
        folder = agent.memory_folder(agent.config_folder(), self._workspace)
        return folder and os.path.realpath(folder)

    @cached_property
    def _rules_files(self) -> list[str]:
        agent = AGENTS[self.agent]
        files = agent.rules_files(agent.config_folder(), self._workspace)
        if self.loaded_at is None:
            return files
        return [file for file in files if (signature(file) or (0,))[0] / 1e9 <= self.loaded_at.timestamp()]

    @cached_property
    def _texts(self) -> tuple[str, ...]:
        return tuple(filter(None, map(read_rules, self._rules_files)))

    @cached_property
    def _sentences(self) -> frozenset[str]:
        return _sentences_of_files(self._texts)


@lru_cache(maxsize=32)
def _sentences_of_files(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset().union(*map(_plain_sentences, texts))


@lru_cache(maxsize=1024)
def _sentences_of_memory(text: str) -> frozenset[str]:
    return _plain_sentences(text)


def _plain_sentences(markdown: str) -> frozenset[str]:
    """Return the text's sentences without case, punctuation, emphasis, escapes and line breaks."""
    blocks = _BLOCK_START.split(_COMMENT.sub("", markdown).replace("\\", ""))
    found = (sentence for block in blocks for sentence in sentences(" ".join(block.split())))
    return frozenset(filter(None, (" ".join(_WORD.findall(sentence.casefold())) for sentence in found)))
