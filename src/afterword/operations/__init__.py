"""What a user can do, whatever the surface."""

from afterword.operations import admin, events, importing, memories, recall, running
from afterword.operations.operation import Operation

OPERATIONS = [
    value
    for module in (admin, events, importing, memories, recall, running)
    for value in vars(module).values()
    if isinstance(value, Operation)
]
