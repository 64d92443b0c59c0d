#!/usr/bin/env python3
"""Run interactive.py's shell for OpenCode, with its default permissions. `--prefix` decides which version that is.

The sessions of OpenCode 2 share its background service, as a person's do.
"""

import json
import sys
from pathlib import Path

import interactive

from opencode_programs import opencode


def configure_opencode(url: str, home: Path, env: dict[str, str]) -> None:
    env |= opencode(url, home, "").env
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    del config["permission"]
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)


if __name__ == "__main__":
    interactive.CONFIGURE["opencode"] = configure_opencode
    sys.exit(interactive.main())
