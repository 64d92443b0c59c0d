"""What a user can do, whatever the surface."""

from afterword.operations import admin, events, memories, recall
from afterword.operations.operation import Operation

OPERATIONS = [
    value
    for module in (admin, events, memories, recall)
    for value in vars(module).values()
    if isinstance(value, Operation)
]
