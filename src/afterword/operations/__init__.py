"""What a user can do, whatever the surface."""

import importlib
import pkgutil

from afterword.api.operation import Operation

_MODULES = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
OPERATIONS = [
    value
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, Operation) and value.handler.__module__ == module.__name__
]
