"""Checks and cleans the text that a caller gives to be saved, such as a memory or a task."""

from afterword.api.context import Context
from afterword.capture.opt_outs import current_pause
from afterword.model.errors import Forbidden
from afterword.model.memory import LOCAL_USER, Origin
from afterword.projects.checkout import examine_folder
from afterword.redaction.cleaning import clean, without_own_output
from afterword.redaction.private_tags import private_contents
from afterword.text.strings import clip


def check_capture_is_on(context: Context) -> None:
    """Raise Forbidden if the person has switched capture off for the caller."""
    if context.actor.user != LOCAL_USER:
        return
    if current_pause(context.data_dir.pause):
        raise Forbidden("Nothing was saved: the user has paused Afterword.", fix="`afterword resume` ends that.")
    if not context.capture:
        raise Forbidden("Nothing was saved: AFTERWORD_CAPTURE is off for this session.")
    if context.folder and not examine_folder(context.folder)[1].enabled:
        raise Forbidden("Nothing was saved: .afterword.toml switches capture off in this folder.")


def safe_text(context: Context, text: str) -> str:
    """Return a text that was given to be saved, redacted. An agent can save none while capture is off."""
    private = context.private_values
    if context.actor.origin is Origin.PERSON:
        # A person who saves a value without the tags means to have it kept.
        return clean(private.hide(text, "") if private_contents(text) else text).strip()
    check_capture_is_on(context)
    return clean(private.hide(without_own_output(text), None)).strip()


def safe_key(context: Context, key: str | None) -> str | None:
    """Return a caller's key redacted and cut to length, or None if it is empty."""
    return clip(safe_text(context, key or ""), 200) or None
