"""What schemathesis does to each request before it sends it."""

import json
import os
import random

import schemathesis

_KNOWN, _IDS_BY_ROUTE = json.loads(os.environ["FUZZ_KNOWN"])
# The server may open what these name. No public route takes a URL, and the port does not serve /local/.
_PATHS = ("files", "file", "path")
_SCRATCH_FILE = "scratch/cart.py"
_chance = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    ids = next((ids for route, ids in _IDS_BY_ROUTE.items() if case.path.startswith(route)), _KNOWN["id"])
    known = _KNOWN | {"id": ids}
    case.body = _steered(case.body, known)
    if case.path_parameters:
        case.path_parameters = _steered(dict(case.path_parameters), known)
    if isinstance(case.body, dict) and _takes_a_project(case) and _chance.random() < 0.8:
        case.body.setdefault("project", "shop")


def _takes_a_project(case):
    entry = case.operation.definition.raw
    reference = (
        entry.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {}).get("$ref")
    )
    schemas = case.operation.schema.raw_schema["components"]["schemas"]
    return bool(reference) and "project" in schemas[reference.rpartition("/")[2]]["properties"]


def _steered(value, known, field=""):
    if isinstance(value, dict):
        return {key: _steered(item, known, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_steered(item, known, field) for item in value]
    if isinstance(value, str) and field in _PATHS:
        return _SCRATCH_FILE
    if isinstance(value, str) and field in known and _chance.random() < 0.7:
        return _chance.choice(known[field])
    return value
