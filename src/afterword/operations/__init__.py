"""What a user can do, whatever the surface."""

from afterword.operations import (
    admin,
    events,
    history,
    importing,
    lint,
    memories,
    recall,
    revising,
    running,
    slots,
    snapshots,
)
from afterword.operations.operation import Operation

OPERATIONS = [
    value
    for module in (admin, events, memories, revising, history, slots, snapshots, lint, recall, importing, running)
    for value in vars(module).values()
    if isinstance(value, Operation) and value.handler.__module__ == module.__name__
]
