"""What a user can do, whatever the surface."""

from afterword.operations import (
    admin,
    bootstrap,
    browsing,
    events,
    exporting,
    history,
    importing,
    lint,
    memories,
    picturing,
    projects,
    recall,
    revising,
    running,
    slots,
    snapshots,
)
from afterword.operations.operation import Operation

OPERATIONS = [
    value
    for module in (
        admin,
        events,
        memories,
        revising,
        history,
        slots,
        snapshots,
        lint,
        recall,
        browsing,
        picturing,
        importing,
        exporting,
        projects,
        bootstrap,
        running,
    )
    for value in vars(module).values()
    if isinstance(value, Operation) and value.handler.__module__ == module.__name__
]
