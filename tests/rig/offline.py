"""Run a command as it is given, in a network namespace that holds only the scripted model.

Usage: offline.py SCRIPT LOG PORT COMMAND...
"""

import json
import subprocess
import sys
from pathlib import Path

from mock_model import Player, serve
from run_agent import isolate

if __name__ == "__main__":
    isolate()
    script, log, port, *command = sys.argv[1:]
    player = Player(json.loads(Path(script).read_text()), Path.cwd(), Path(log))
    player.record({"lane": "start", "command": command, "files": [path.name for path in Path.cwd().iterdir()]})
    serve(player, int(port))
    sys.exit(subprocess.call(command))
