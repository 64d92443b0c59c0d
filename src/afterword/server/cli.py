"""ui."""

import os
import sys
import webbrowser
from argparse import Namespace

from afterword.cli.client import call, output


def ui(arguments: Namespace) -> None:
    link = call("POST", "/local/sign-in")
    # Without a display, Python would start a text browser in this terminal and use the link up.
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    is_open = not arguments.no_open and has_display and webbrowser.open(link["url"])
    lead = (
        "The viewer is opening in your browser, by this link."
        if is_open
        else "Open this link. It works once, for five minutes."
    )
    output(arguments, link, lambda _: f"{lead}\n{link['url']}")
