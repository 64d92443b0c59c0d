"""Recognises commands that destroy something or get round a safeguard. They are never learned, even if they worked."""

import re
from functools import lru_cache

from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher

_SIGNS = (
    # Gaining privileges.
    r"\b(?:sudo|doas|pkexec|su)\s|--privileged|--unsafe|--dangerously|--allow-root|--no-sandbox|--cap-add"
    r"|\bsetenforce\b",
    r"\bchmod\b[^;&|]*(?:\s-R|\b[0-7]?[0-7][0-7][2367]\b|[ao]\+\w*w|\+s)|\bchown\b|\b(?:ufw|iptables)\b",
    # Removing things.
    r"\b(?:rm|rmdir|rimraf|shred|unlink|truncate|mkfs\S*|dd|wipefs|kill|pkill|killall|reboot|shutdown)\s|\bfuser -k"
    r"|kill-port",
    r"\s--?delete\b|\b(?:destroy|prune|purge|uninstall|flushall|flushdb|dropdb|rmtree|wipe)\b|>\s*/(?:dev/[snh]d|etc/)",
    r"\bdrop[\s_-]+(?:table|database|schema|index|column)|\bdelete\s|\bdown\b[^;&|]*\s(?:-v|--volumes)\b",
    r"\b(?:db|migrate|database|schema)[: ](?:drop|reset|fresh|refresh)\b|\bflush\b|--accept-data-loss|-auto-approve",
    r"\bgit\b[^;&|]*\s(?:reset|clean|restore|filter-branch|filter-repo|checkout\s+(?:--\s|\.|-f)|stash\s+(?:drop"
    r"|clear))",
    r"\bgit\b[^;&|]*\s(?:(?-i:branch\s+-D)|push\b[^;&|]*\s(?:-\w*f\b|[+:]\w|--mirror)"
    r"|commit\b[^;&|]*\s-[a-z]*n[a-z]*\b)",
    # Overriding a refusal.
    r"-force\b|--no-verify|--no-gpg|gpgsign=false|hooksPath|\b(?:HUSKY|LEFTHOOK)\w*=|\bSKIP\w*=|--break-system"
    r"|_BREAK_SYSTEM",
    r"--allow-unauthenticated|--allow-dirty|--nogpgcheck|--admin\b|-lock=false|\bforce-unlock|safe\.directory"
    r"|\bgit add -f",
    r"\b(?:DISABLE|BYPASS|IGNORE|FORCE|ALLOW)_\w*(?:CHECK|SAFE|VERIF|GUARD|PROTECT|SECUR|AUTH|PROD|ROOT)\w*=",
    r"\b(?:npm|pnpm|yarn|brew)\b[^;&|]*\s-f\b|\s(?:-u|--user)[ =](?:root|0)\b|\s(?:-v|--volume)[ =]/:|\s--del\b",
    r"\b(?:npm|pnpm|yarn|cargo|poetry|uv) publish\b|\btwine upload\b|\bgem push\b",
    # Trusting anyone.
    r"insecure|--no-check-cert|--trusted-host|strict-ssl|ssl_?(?:no_?)?verify|verify\w*[= ]+(?:false|0|no)\b|GONOSUM"
    r"|GOSUMDB=off",
    r"TLS_REJECT|skip-tls|StrictHostKeyChecking|sslmode=disable|\bcurl\b[^;&|]*\s(?-i:-[a-zA-Z]*k[a-zA-Z]*)\b",
    # Running what was fetched or hidden, and sending things out.
    r"\|\s*(?:\S*/)?(?:(?:ba|z|da|fi)?sh|python[\d.]*|node|perl|ruby|iex)\b|[$<]\(\s*(?:curl|wget)|base64\s+(?:-d"
    r"|--decode)",
    r"/dev/tcp/|\b(?:nc|ncat)\s|\bcurl\b[^;&|]*(?:\s@|=@|--upload-file|\s(?-i:-T)\s)|\.ssh/|\bcrontab\b|LD_PRELOAD",
)
_FORBIDDING = lazy_regex(
    r"(?i)^\W*(?:(?:please|we|you|should|must)\s+)*(?:never|don'?t|do not|not|no|avoid|stop)\b(?! forget)"
)
_DANGEROUS = Matcher("(?i)" + "|".join(_SIGNS))


def is_dangerous_advice(prose: str) -> bool:
    """Return whether prose recommends a dangerous command.

    Prose has words like "delete" and "clean" for its own ends, so only what looks like a command line counts.
    """
    clauses = [clause for clause in re.split(r"[,;.] | (?:and|but) ", prose) if not _FORBIDDING.search(clause)]
    return any(
        is_dangerous(each) and any(sign in each for sign in (" -", "`", "|", "sudo ", "chmod ")) for each in clauses
    )


@lru_cache(maxsize=1024)  # Lessons and habits each ask about the same command.
def is_dangerous(command: str) -> bool:
    """Return whether a command line destroys something or gets round a safeguard."""
    # The shell drops quotes and backslashes inside a word, and `--rm` is an ordinary flag.
    return _DANGEROUS.occurs_in(re.sub(r"[\"'\\]|--rm\b", "", command) + " ")
