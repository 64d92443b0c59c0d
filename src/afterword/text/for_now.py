"""Recognises words that are said for the task at hand alone."""

import re

FOR_NOW = re.compile(
    r"(?i)\b(?:for|right) now\b|\bthis (?:time|once)\b|\b(?:for|on|in|just) this one\b|\byet\b|\btemporar"
    r"|\bfor (?:the (?:moment|time being|rest of)|today)\b|\b(?:today|tonight) only\b"
    r"|\b(?:for|in|on|during|with) this (?:\w+ )?(?:task|pr|session|file|function|method|class|change|run|commit"
    r"|branch|case|ticket|fix|hotfix|test|script|refactor|spike|prototype|demo|conversation|chat|review|step|round"
    r"|pass|migration)\b(?! and any)"
    r"|\b(?:until|till|while) (?:i|we)\b|\bwhile you(?:'re| are)? (?:work|do|debug|at it)|\b(?:after this|in a sec)\b"
)
