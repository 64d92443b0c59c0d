"""Lists every feature's operations. Add a new module of operations here."""

import importlib

from afterword.api.operation import Operation

_MODULES = (
    "afterword.access.ops.audit",
    "afterword.access.ops.grants",
    "afterword.access.ops.users",
    "afterword.admin.ops.backup",
    "afterword.admin.ops.export",
    "afterword.admin.ops.overview",
    "afterword.admin.ops.stats",
    "afterword.admin.ops.status",
    "afterword.board.ops.board",
    "afterword.board.ops.checkpoints",
    "afterword.board.ops.leases",
    "afterword.board.ops.routines",
    "afterword.board.ops.signals",
    "afterword.board.ops.tasks",
    "afterword.brief.ops",
    "afterword.capture.ops.events",
    "afterword.capture.ops.pause",
    "afterword.importers.ops.bootstrap",
    "afterword.importers.ops.import_",
    "afterword.importers.ops.many_files",
    "afterword.learning.ops",
    "afterword.memories.ops.browse",
    "afterword.memories.ops.edit",
    "afterword.memories.ops.history",
    "afterword.memories.ops.lint",
    "afterword.memories.ops.project_graph",
    "afterword.memories.ops.promote",
    "afterword.memories.ops.read",
    "afterword.memories.ops.remember",
    "afterword.memories.ops.review",
    "afterword.memories.ops.slots",
    "afterword.memories.ops.snapshots",
    "afterword.projects.ops.projects",
    "afterword.projects.ops.split",
    "afterword.purge.ops",
    "afterword.run.ops",
    "afterword.search.ops",
    "afterword.sessions.ops.browse",
    "afterword.episodes.ops.files",
    "afterword.episodes.ops.episodes",
    "afterword.episodes.ops.findings",
    "afterword.episodes.ops.handoffs",
    "afterword.episodes.ops.pages",
    "afterword.episodes.ops.read",
    "afterword.sessions.ops.timeline",
    "afterword.episodes.ops.why",
    "afterword.sharing.ops.share",
    "afterword.sharing.ops.upstream",
    "afterword.told.ops.dismissals",
    "afterword.told.ops.record",
)
OPERATIONS = [
    value
    for module in map(importlib.import_module, _MODULES)
    for value in vars(module).values()
    if isinstance(value, Operation) and value.handler.__module__ == module.__name__
]
