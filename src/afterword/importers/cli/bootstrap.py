"""bootstrap."""

import textwrap
from argparse import Namespace
from collections import Counter
from typing import Any

from afterword.cli.client import call, output
from afterword.model.text import clip

_LONGEST_SHOWN = 600
_FATES = {"left": "left as you changed it"}


def bootstrap(arguments: Namespace) -> None:
    done = call("POST", "/local/bootstrap", {"project": arguments.project, "dry_run": arguments.dry_run})
    output(arguments, done, lambda done: _report(done, is_dry=arguments.dry_run))


def _report(done: Any, *, is_dry: bool) -> str:
    lines = []
    for each in done["memories"]:
        if each["fate"] == "unchanged":
            continue
        if is_dry:
            text = each["text"] if len(each["text"]) <= _LONGEST_SHOWN else f"{each['title']} […]"
            lines.append(f"{each['fate']:8}{each['type']}\n{textwrap.indent(text, '    ')}")
        else:
            lines.append(f"{each['fate']:8}{each['id']}  {clip(each['title'], 90)}")
    lines += [f"Skipped {what}: {why}" for what, why in done["skipped"].items()]
    if not (fates := Counter(each["fate"] for each in done["memories"])):
        return "\n".join([*lines, f"Nothing to remember was found in {done['folder']}."])
    counts = ", ".join(f"{count} {_FATES.get(fate, fate)}" for fate, count in fates.items())
    return "\n".join([*lines, f"Memories from {done['folder']}: {counts}.{' Nothing was written.' if is_dry else ''}"])
