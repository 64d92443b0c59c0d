"""What secrets look like. Patterns are RE2; if one has a group, that is the secret. An empty
group says that the secret is the value, quoted or not, which starts there.

A rule is tried only where one of its hints occurs, in any case. tests/test_redaction.py has a sample of each.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    hints: tuple[str, ...]
    pattern: str
    # The pattern says where a secret would be, not what it looks like, so the value has to be judged.
    by_position: bool = False


_URL_SAFE = r"[A-Za-z0-9_\-]"
_ALNUM = "[A-Za-z0-9]"
# After a JSON escape such as \n there is no word boundary.
_START = r"(?:\b|\\[nrt])"
_QUOTE = r"""\\*["']"""
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_.\-]pass|[_.\-]pwd|secret|token|credentials?"
    r"|(?:api|access|account|app|auth|client|encryption|licen[cs]e|master|private|secret|service|session|signing)"
    r"[_.\-]?key(?:[_\-]?(?:base|data))?)"
)
_SECRET_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")


def _token(name: str, hints: str, pattern: str) -> Rule:
    return Rule(name, tuple(hints.lower().split()), f"{_START}({pattern})")


RULES = (
    Rule(
        "private-key",
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[\s\S]*?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|(?:[\s\\n\d→|:+\-]*[A-Za-z0-9+/=]{16,})+)",
    ),
    Rule(
        "private-key",
        ("-----end",),
        r"(?:[A-Za-z0-9+/=]{16,}[\s\\n]+)+(?:[A-Za-z0-9+/=]+[\s\\n]+)?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
    ),
    _token("age-key", "AGE-SECRET-KEY-", "AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("anthropic-key", "sk-ant-", f"sk-ant-{_URL_SAFE}{{20,}}"),
    _token("api-key", "sk-", f"sk-(?:(?:proj|svcacct|admin|or-v1)-{_URL_SAFE}{{20,}}|{_ALNUM}{{20,}})"),
    _token("atlassian-token", "ATATT", r"ATATT[A-Za-z0-9_\-=]{40,}"),
    _token("aws-key", "AKIA ASIA ABIA", "(?:AKIA|ASIA|ABIA)[A-Z0-9]{16,}"),
    _token("databricks-token", "dapi", "dapi[a-f0-9]{32}"),
    _token("digitalocean-token", "_v1_", "do[opr]_v1_[a-f0-9]{40,}"),
    _token("docker-token", "dckr_", f"dckr_[po]at_{_URL_SAFE}{{20,}}"),
    _token("doppler-token", "dp.", r"dp\.(?:pt|st|sa|ct)\.[A-Za-z0-9_.\-]{40,}"),
    _token("fly-token", "fo1_ fm2_", r"(?:fo1|fm2)_[A-Za-z0-9_+/=\-]{40,}"),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(?:gh[pousr]|github_pat)_\w{20,}"),
    _token("gitlab-token", "glpat- gldt- glrt- glptt- glcbt-", r"gl(?:pat|dt|rt|ptt|cbt)-[\w\-]{20,}(?:\.\w+)*"),
    _token("google-key", "AIza", f"AIza{_URL_SAFE}{{30,}}"),
    _token("google-token", "ya29. GOCSPX-", rf"(?:ya29\.|GOCSPX-)[\w.\-]{{19,}}{_URL_SAFE}"),
    _token("grafana-token", "glsa_ glc_", r"(?:glsa|glc)_[A-Za-z0-9_+/=]{32,}"),
    _token("groq-key", "gsk_", f"gsk_{_ALNUM}{{40,}}"),
    _token("huggingface-token", "hf_", f"hf_{_ALNUM}{{30,}}"),
    _token("jwt", "eyJ", rf"eyJ{_URL_SAFE}{{8,}}\.{_URL_SAFE}{{8,}}\.{_URL_SAFE}*"),
    _token("linear-key", "lin_api_", f"lin_api_{_ALNUM}{{30,}}"),
    _token("notion-token", "ntn_", f"ntn_{_ALNUM}{{40,}}"),
    _token("npm-token", "npm_", f"npm_{_ALNUM}{{30,}}"),
    _token("perplexity-key", "pplx-", f"pplx-{_ALNUM}{{40,}}"),
    _token("planetscale-token", "pscale_", rf"pscale_(?:tkn|pw|oauth)_{_URL_SAFE}{{30,}}"),
    _token("postman-key", "PMAK-", r"PMAK-[a-fA-F0-9\-]{50,}"),
    _token("pulumi-token", "pul-", "pul-[a-f0-9]{40}"),
    _token("pypi-token", "pypi-AgE", f"pypi-AgE{_URL_SAFE}{{40,}}"),
    _token("replicate-token", "r8_", f"r8_{_ALNUM}{{30,}}"),
    _token("gem-key", "rubygems_", "rubygems_[a-f0-9]{48}"),
    _token("sendgrid-key", "SG.", rf"SG\.{_URL_SAFE}{{20,}}\.{_URL_SAFE}{{20,}}"),
    _token("sentry-token", "sntry", r"sntry[su]_[A-Za-z0-9_+/=]{40,}"),
    _token("shopify-token", "shp", "shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    _token("slack-token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9\-]{10,}"),
    _token("stripe-key", "k_live_ k_test_ whsec_", f"(?:[sr]k_(?:live|test)|whsec)_{_ALNUM}{{16,}}"),
    _token("supabase-key", "sbp_ sb_secret_", f"(?:sbp|sb_secret)_{_URL_SAFE}{{22,}}"),
    _token("tailscale-key", "tskey-", rf"tskey-[a-z]+-{_URL_SAFE}{{20,}}"),
    _token("vault-token", "hvs. hvb.", rf"hv[sb]\.{_URL_SAFE}{{24,}}"),
    _token("xai-key", "xai-", f"xai-{_ALNUM}{{40,}}"),
    _token("afterword-token", "aw_", "aw_[a-f0-9]{48}"),
    Rule("telegram-token", (":aa",), rf"\d{{8,10}}:AA{_URL_SAFE}{{30,}}"),
    Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/\-]{20,})",
    ),
    Rule("password", ("://",), r"""://[^\s/:@"']*:([^\s/"'`]+|\d*[^\s\d/"'`@][^\s"'`@]*)@[\w\[$]""", by_position=True),
    Rule("token", ("://",), rf"https?://({_ALNUM}{{24,}})@\w"),
    Rule("signature", ("sig",), r"(?i)[?&;](?:x-amz-signature|x-goog-signature|signature|sig)=([\w%+/=\-]{16,})"),
    Rule(
        "credentials",
        ("authorization",),
        rf"(?i)authorization(?:{_QUOTE})?\s*[:=]\s*(?:{_QUOTE})?(?:basic|bearer|token|apikey|bot) +([\w.~+/=\-]{{8,}})",
    ),
    Rule("credentials", ("bearer ",), r"(?i)\bbearer +([\w.~+/=\-]{20,})", by_position=True),
    Rule("credentials", ("auth",), rf"""(?:"auth\\*": *{_QUOTE}|\b_auth *= *)([A-Za-z0-9+/]{{16,}}=*)"""),
    Rule("cookie", ("cookie:",), r"""(?i)\bcookie: *([\w\-]+=[^\n"'\\]{12,})"""),
    Rule("password", ("curl",), r"""\bcurl\b[^\n|]* (?:-u *|--user[ =])["']?[^\s:"']+:([^\s"']+)""", by_position=True),
    Rule("password", ("mysql", "mariadb"), r"\b(?:mysql|mariadb)\w* (?:[^\n|]* )?-p()", by_position=True),
    Rule(
        "password",
        ("sshpass", " login", "redis-cli"),
        r"\b(?:(?:sshpass|docker login[^\n|]*) -p|redis-cli[^\n|]* -a) +()",
        by_position=True,
    ),
    Rule(
        "password",
        ("password '",),
        r"(?:(?i:\b(?:with|encrypted|login) password)|\bPASSWORD) '([^'\n]+)'",
        by_position=True,
    ),
    Rule("password", ("identified by",), r"(?i)\bidentified by '([^'\n]+)'", by_position=True),
    Rule("password", ("machine ",), r"\bmachine +\S+\s+login +\S+\s+password +(\S+)"),
    Rule("password", ("@tcp(", "@unix("), r"""\w:([^\s:"'`]+)@(?:tcp|unix)\(""", by_position=True),
    Rule("password", (";pwd=",), r"(?i);pwd=()", by_position=True),
    Rule("secret", (" set ",), rf"(?i)\bconfig(?:ure)? set \S*{_SECRET_NAME} +()", by_position=True),
    # With a type, as in `apiKey: string = "…"`.
    Rule(
        "secret",
        _SECRET_HINTS,
        rf"(?i){_SECRET_NAME}:? [\w&.<>\[\]' |]{{1,30}} = {_QUOTE}([^\n\"'\\]+)",
        by_position=True,
    ),
    # As a pair: `getenv("DB_PASSWORD", "…")`, or a Kubernetes name and value.
    Rule(
        "secret", _SECRET_HINTS, rf"(?i){_SECRET_NAME}{_QUOTE}, *{_QUOTE}([^\s\"'\\]*\d[^\s\"'\\]*)", by_position=True
    ),
    Rule("secret", _SECRET_HINTS, rf"(?i)name: \S*{_SECRET_NAME}\S*?(?:\s|\\n)+value: *()", by_position=True),
    # With a suffix, as in DB_PASSWORD_PROD.
    Rule("secret", _SECRET_HINTS, r"(?:PASSWORD|SECRET|TOKEN|API_?KEY)(?:_[A-Z0-9]+){1,2}(?:=|: )()", by_position=True),
    Rule("secret", _SECRET_HINTS, rf"(?i)<{_SECRET_NAME}>([^<\n]+)</", by_position=True),
    Rule("secret", _SECRET_HINTS, rf"(?i)(?:\s|^)--[\w\-]*?{_SECRET_NAME} +()", by_position=True),
    Rule(
        "secret",
        _SECRET_HINTS,
        rf"(?i){_SECRET_NAME}(?:{_QUOTE}\]?)?[ \t]*(?::=|=>|[:=])[ \t]*()",
        by_position=True,
    ),
    Rule(
        "secret", ("_key",), rf"\b[A-Z][A-Z0-9_]*_KEY[ \t]*[:=][ \t]*(?:{_QUOTE})?([\w+/=\-]{{20,}})", by_position=True
    ),
    Rule(
        "secret",
        ("password is", "passphrase is", "token is", "key is", "secret is"),
        r"""(?i)\b(?:password|passphrase|token|api key|secret) is:? +["'`]?([^\s"'`]*\d[^\s"'`]*)""",
        by_position=True,
    ),
)
