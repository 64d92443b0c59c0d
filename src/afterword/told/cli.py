"""The `told` command."""

import textwrap
from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import escape_controls, local_time, print_result
from afterword.cli.terminal import abridge, bold, cyan, dim, yellow
from afterword.model.dismissal import HANDOFF_PREFIX
from afterword.model.errors import Invalid
from afterword.text.strings import counted

commands = Commands()

_MAX_SESSIONS = 20
_TEXT_INDENT = " " * 6
_NOTHING_TOLD = "No agent has been told anything here yet. `afterword brief` shows what a new session would get."
_HOW_COUNTED = "Tokens are an estimate: the text's bytes, divided by four."
_HOW_TO_STOP = "To stop a part: `afterword told --wrong ID` or `--useless ID`. `--undo ID` takes that back."
_WHOLE_MESSAGE = "A mark on a finding covers the whole reply or plan that it is from."


class Session(TypedDict):
    id: str
    title: str
    agent_label: str
    branch: str
    last_told: str
    briefs: int
    hints: int
    notices: int
    tokens: int


class Part(TypedDict):
    text: str
    kind: str
    id: str
    is_continued: bool
    tokens: int
    why: str
    matched: list[str]
    dismissed: str | None
    status: str


class Told(TypedDict):
    kind: str
    time: str
    occasion: str
    subagent: str
    tokens: int
    parts: list[Part]


class Marked(TypedDict):
    id: str
    kind: str
    title: str
    reason: str | None
    effect: str


class ToldArguments(ProjectArguments):
    session: str = positional("SESSION", "the default is the last one that was told anything", nargs="?", default="")
    list: bool = switch("--list", help=f"list the last {_MAX_SESSIONS} sessions that were told anything")
    wrong: str = option(
        "--wrong", "ID", "stop a part that is false; for a finding, its whole reply or plan", default=""
    )
    useless: str = option("--useless", "ID", "the same for a part that is true, and no help", default="")
    undo: str = option("--undo", "ID", "take such a mark back", default="")
    marked: bool = switch("--marked", help="list what you have marked")


@commands.add("told", ToldArguments)
def told(arguments: ToldArguments) -> None:
    """Print what a session was told, list sessions or marks, or mark a part."""
    wishes = [arguments.session, arguments.list, arguments.wrong, arguments.useless, arguments.undo, arguments.marked]
    if sum(map(bool, wishes)) > 1:
        raise Invalid("That asks for several things.", fix="Give a session, or one of the flags.")
    if arguments.list:
        _list_sessions(arguments)
    elif arguments.marked:
        _list_marked(arguments)
    elif arguments.undo:
        _mark(arguments, "/v1/dismissals/undo", id=arguments.undo)
    elif arguments.wrong:
        _mark(arguments, "/v1/dismissals", id=arguments.wrong, reason="wrong")
    elif arguments.useless:
        _mark(arguments, "/v1/dismissals", id=arguments.useless, reason="useless")
    else:
        _show_session(arguments)


def _mark(arguments: ToldArguments, route: str, **fields: str) -> None:
    marked: Marked = call("POST", route, {"project": arguments.project, **fields})
    undo = f" `afterword told --undo {marked['id']}` takes that back." if marked["reason"] else ""
    print_result(arguments, marked, f"{_format_marked(marked)}\n{marked['effect']}{undo}")


def _list_marked(arguments: ToldArguments) -> None:
    marks: list[Marked] = call("POST", "/v1/dismissals/list", {"project": arguments.project})["dismissals"]
    lines = [*map(_format_marked, marks), "", dim("`afterword told --undo ID` takes a mark back.")]
    print_result(arguments, marks, "\n".join(lines) if marks else "You have marked nothing here as wrong or useless.")


def _format_marked(marked: Marked) -> str:
    state = f"marked {marked['reason']}" if marked["reason"] else "not marked"
    title = abridge(escape_controls(marked["title"]), indent=4)
    return f"{cyan(marked['id'])}  {marked['kind']}, {state}\n    {title}"


def _list_sessions(arguments: ToldArguments) -> None:
    request = {"project": arguments.project, "limit": _MAX_SESSIONS}
    sessions: list[Session] = call("POST", "/v1/told/list", request)["sessions"]
    footer = dim(f"{_HOW_COUNTED} `afterword told SESSION` shows one.")
    text = "\n".join([*map(_format_session, sessions), "", footer]) if sessions else _NOTHING_TOLD
    print_result(arguments, sessions, text)


def _show_session(arguments: ToldArguments) -> None:
    request = {"project": arguments.project, "session": arguments.session}
    found = call("POST", "/v1/told/read", request)
    session: Session | None = found["session"]
    if session is None:
        print_result(arguments, found, _NOTHING_TOLD)
        return
    all_told: list[Told] = found["told"]
    while len(all_told) < session["briefs"] + session["hints"] + session["notices"]:
        more = call("POST", "/v1/told/read", {**request, "session": session["id"], "offset": len(all_told)})["told"]
        if not more:
            break
        all_told += more
    if all_told:
        footer = (
            dim(f"{_HOW_COUNTED} `afterword told --list` has other sessions.") + f"\n{_HOW_TO_STOP}\n{_WHOLE_MESSAGE}"
        )
        text = "\n\n".join([_format_session(session), *map(_format_told, all_told), footer])
    else:
        text = (
            f"Nothing is recorded as told to session {session['id']}. It got nothing, or it was imported, or it ran "
            "on another machine. `afterword told --list` has those that were told something."
        )
    print_result(arguments, found, text)


def _format_session(session: Session) -> str:
    amounts = [(session["briefs"], "brief"), (session["hints"], "hint"), (session["notices"], "notice")]
    counts = ", ".join(counted(*each) for each in amounts if each[0])
    branch = f" on {session['branch']}" if session["branch"] else ""
    title = abridge(escape_controls(session["title"] or "(no prompt yet)"))
    return (
        f"{bold(title)}\n"
        f"    {session['agent_label']}{branch}, {local_time(session['last_told'])}, session {cyan(session['id'])}\n"
        f"    {counts}: {_about(session['tokens'])}"
    )


def _format_told(told: Told) -> str:
    """Return one text, indented so that it cannot pass for the command's own, with a note above each part."""
    to = " to a subagent" if told["subagent"] else ""
    heading = f"# {told['kind'].capitalize()}{to}, {escape_controls(told['occasion'])}"
    lines = [bold(heading), f"  {local_time(told['time'])}, {_about(told['tokens'])}", ""]
    if not told["parts"]:
        lines.append(dim("  Its text is no longer kept: see the setting output_days."))
    previous: Part | None = None
    for part in told["parts"]:
        # Blank lines stay above the note.
        text = part["text"].lstrip("\n")
        lines += [""] * (len(part["text"]) - len(text))
        indented = textwrap.indent(escape_controls(text), _TEXT_INDENT).split("\n")
        if part["why"]:
            lines += [_note_on(part, previous), *indented]
            previous = part
        else:
            lines += map(dim, indented)
    return "\n".join(lines)


def _note_on(part: Part, previous: Part | None) -> str:
    """Return the line that says what a part is, what it cost and why it was chosen."""
    if part["kind"] == "notice":
        name = "> notice"
    elif part["id"].startswith(HANDOFF_PREFIX):
        name = f"> {part['id']}"
    else:
        name = f"> {part['kind']} {part['id']}"
    if part["is_continued"]:
        return cyan(f"{name}, continued")
    state = ""
    if part["dismissed"]:
        state = f" Now marked {part['dismissed']}."
    elif part["status"] not in ("", "active"):
        state = f" Now {part['status']}."
    why = "For the same reason." if previous and previous["why"] == part["why"] else part["why"]
    words = f" Words in common: {', '.join(part['matched'])}." if part["matched"] else ""
    return cyan(f"{name}, {_about(part['tokens'])}.") + yellow(state) + cyan(escape_controls(f" {why}{words}"))


def _about(tokens: int) -> str:
    return f"about {counted(tokens, 'token')}"
