"""What secrets look like. Patterns are RE2; if one has a group, that is the secret. An empty
group says that the secret is the value, quoted or not, which starts there.

A rule is tried only where one of its hints occurs. Those are short patterns too, for the text in lower case.
tests/test_redaction.py has a sample of each rule.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from afterword.capture import secret_calls, secret_output, secret_prose, secret_tables, secret_unlabelled
from afterword.capture.secret_shapes import Span, is_password_like, is_password_value
from afterword.capture.secret_values import (
    is_argument,
    is_beside_a_name,
    is_generated,
    is_given,
    is_key,
    is_literal,
    is_mixed_token,
    is_near_a_name,
    is_no_word,
    is_random_groups,
    is_session,
    is_setting,
    is_word_list,
)

Judge = Callable[[str, str], bool]


class Rule(NamedTuple):
    name: str
    hints: tuple[str, ...]
    pattern: str
    # For a pattern that says where a secret would be, not what it looks like.
    judge: Judge | None = None
    # How many characters before the match the judge is shown.
    reach: int = 0


class Search(NamedTuple):
    """For secrets that no one pattern describes. `find` reads the text around each match of `cue`."""

    name: str
    hint: str
    cue: str
    find: Callable[[str, int, int], Iterator[Span]]


@cache
def compiled(pattern: str) -> Any:
    """Return a pattern compiled for RE2. Most are never needed by a short-lived process."""
    return re2.compile(pattern)


_URL_SAFE = r"[A-Za-z0-9_\-]"
_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/=]"
# After an escape such as \n or %3D there is no word boundary.
_START = r"(?:\b|\\[nrt]|\\u00[0-9a-f]{2}|%[0-9A-F]{2})"
_QUOTE = r"""\\*["']"""
_KEY_NAME = (
    r"(?:api|access|account|admin|app|auth|client|deploy|encryption|integration|licen[cs]e|master|private|routing|sdk"
    r"|secret|server|service|session|signing|subscription|write)[_.\-]?key"
)
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|sshpass|dbpass|\bpsk|[_.\-](?:pass|pwd?)|(?:store|key)pass|(?-i:[a-z](?:Pass|Pwd))|secret|token|credentials?"
    rf"|{_KEY_NAME}(?:[_.\-]?(?:base|data))?)"
)
_SECRET_HINTS = ("pass[wpc]", "psk", r"[\w.\-](?:pass|pw)", "secret", "token", "credential", _KEY_NAME)
# These mean other things too, so only a value that looks generated counts.
_LOOSE_NAME = (
    r"(?:(?:key|token|secret|password|credential)s?(?:[_.\-][\w.\-]{1,30}|(?-i:[A-Z0-9])\w{0,30})?"
    r"|auth|authorization|salt|pepper|(?:\b|_)pat|(?-i:Pat))"
)
_LOOSE_HINTS = ("key", "token", "secret", "password", "credential", r"(?:auth|authorization|salt|pepper|pat)\W")
_GENERATED = r"([\w+/][\w+/~.\-]{18,}[\w+/\-]=*)"
# What stands between a name and its value in any syntax: signs, escapes, and words that only introduce a value.
_SIGNS = r"(?:\\+[nrt]|%[0-9A-F]{2}|&\w{2,4};|&#\w{2,4};|\n[ +]*\d+[→\t]|[^\w/])+"
_INTRODUCING = (
    r"[a-z]*value|default|/key|/name|string|str|some|b|bytes?|body|data|text|base64|is|to|as|secret(?:str|string)"
    r"|new|from|type|sensitive|true"
)
_GAP = rf"(?:{_SIGNS}(?:{_INTRODUCING}))*{_SIGNS}"
_SHORT_PREFIX = (
    r"(?:(?:AVNS|bkua|CCIPAT|CLOJARS|e2b|figd|fw|jina|nfp|npg|ops|pcsk|phx|pn[bu]|rnd|rpa|sgp|sk|sq[apu])_"
    r"|(?:CFPAT|csk|fc|HRKU|llx|nvapi|pat-(?:na|eu)1|tvly|xkeysib)-"
    r"|(?:dt0c01|pat[A-Za-z0-9]{14}|sk|sl)\.|ABSK|AKCp|AQVN|ATBB|BSA|LTAI|oy2)"
)
# Makers' prefixes often say what they are, as in `acme_live_`.
_TELLING_PREFIX = r"(?:api|key|live|pat|secret|sk|token)[_\-]"
_COOKIE = r"""[\w.\-]+=[^\n"'\\]{12,}"""
_SESSION_COOKIE = (
    r"connect\.sid|(?:php|j|asp\.net_)sess(?:ion)?id|\bsessionid=|_session=|\bsession=|\bsid=|remember_\w+="
)
_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s\-]\S*) +"""
_KEY_LABEL = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_BREAK = r"(?:\n|(?:\\+r)?\\+n)"
_IN_LINE = r"(?:[^\n\\]|\\+[tu])"
# A diff, a numbered listing or grep puts something before each line.
_KEY_LINE = rf"{_IN_LINE}*{_BASE64}{{40}}"
_KEY_PART = rf"[\s\\n\d→|:+#>*\-]*{_BASE64}{{16,}}"


def _token(name: str, hints: str, pattern: str) -> Rule:
    return Rule(name, tuple(hints.lower().split()), f"{_START}({pattern})")


def _flag(hints: str, programs: str, flag: str) -> Rule:
    """Return the rule for programs that take a password after a flag whose name does not say so."""
    return Rule("password", tuple(hints.split()), rf"\b(?:{programs}) (?:(?:[^\n|;&]|\\\n)*? )??{flag}()", is_argument)


_BY_FORM = (
    # The search for its end stops at the next key, or each of many beginnings would read all that follows.
    Rule(
        "private-key",
        ("private key",),
        rf"-----BEGIN {_KEY_LABEL}(?:(?:-{{0,4}}[^\-])*-{{5,}}END {_KEY_LABEL}"
        rf"|(?:{_BREAK}{_IN_LINE}*){{0,3}}?(?:{_BREAK}{_KEY_LINE})+(?:{_KEY_PART})*|(?:{_KEY_PART})+)",
    ),
    Rule(
        "private-key",
        ("-----end",),
        rf"{_BASE64}{{16,}}(?:{_BREAK}{_KEY_LINE}|[\s\\n]+{_BASE64}{{16,}})*(?:{_BREAK}{_IN_LINE}*| {_BASE64}+)?"
        rf"(?:{_BREAK}{_IN_LINE}*?|\s*)-----END {_KEY_LABEL}",
    ),
    # PEM in base64, as Kubernetes keeps it. These are the three ways in which "PRIVATE KEY" comes out.
    Rule(
        "private-key",
        ("ls0tls1crudjt",),
        f"LS0tLS1CRUdJT{_ALNUM}{{0,16}}(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW){_BASE64}*",
    ),
    _token("afterword-token", "aw_", "aw_[a-f0-9]{48}"),
    _token("age-key", "AGE-SECRET-KEY-", "AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("anthropic-key", "sk-ant-", f"sk-ant-{_URL_SAFE}{{20,}}"),
    _token("api-key", "sk-", f"sk-(?:(?:proj|svcacct|admin|or-v1)-{_URL_SAFE}{{20,}}|{_ALNUM}{{20,}})"),
    _token("atlassian-token", "ATATT", r"ATATT[A-Za-z0-9_\-=]{40,}"),
    _token("aws-key", "AKIA ASIA ABIA", "(?:AKIA|ASIA|ABIA)[A-Z0-9]{16,}"),
    _token("aws-token", "IQoJb3JpZ2lu FwoGZXIvYXdz", f"(?:IQoJb3JpZ2lu|FwoGZXIvYXdz){_BASE64}{{40,}}"),
    _token("azure-key", "JQQJ99", f"{_ALNUM}{{52}}JQQJ99{_ALNUM}{{18,}}=*"),
    _token("cloudflare-token", "cfut_ cfat_", f"cf[ua]t_{_ALNUM}{{40,}}"),
    _token("context7-key", "ctx7sk-", r"ctx7sk-[a-f0-9\-]{36}"),
    _token("databricks-token", "dapi", "dapi[a-f0-9]{24,}"),
    _token("digitalocean-token", "_v1_", "do[opr]_v1_[a-f0-9]{40,}"),
    _token(
        "discord-token", r"\.g[\w\-]{5}\.", rf"[MNO][A-Za-z]{_ALNUM}{{22,25}}\.G{_URL_SAFE}{{5}}\.{_URL_SAFE}{{27,}}"
    ),
    _token("docker-token", "dckr_", f"dckr_[po]at_{_URL_SAFE}{{20,}}"),
    _token("doppler-token", r"dp\.", r"dp\.(?:pt|st|sa|ct|said|scim|audit)\.[A-Za-z0-9_.\-]{40,}"),
    _token("fly-token", "fo1_ fm2_", r"(?:fo1|fm2)_[A-Za-z0-9_+/=\-]{40,}"),
    _token("gem-key", "rubygems_", "rubygems_[a-f0-9]{24,}"),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(?:gh[pousr]|github_pat)_\w{20,}"),
    _token("gitlab-token", "glpat- gldt- glrt- glptt- glcbt-", r"gl(?:pat|dt|rt|ptt|cbt)-[\w\-]{20,}(?:\.\w+)*"),
    _token("google-key", "AIza", f"AIza{_URL_SAFE}{{30,}}"),
    _token("google-token", "1//0", f"1//0{_URL_SAFE}{{40,}}"),
    _token("google-token", r"ya29\. GOCSPX-", rf"(?:ya29\.|GOCSPX-)[\w.\-]{{19,}}{_URL_SAFE}"),
    _token("grafana-token", "glsa_ glc_", r"(?:glsa|glc)_[A-Za-z0-9_+/=]{32,}"),
    _token("groq-key", "gsk_", f"gsk_{_ALNUM}{{40,}}"),
    _token("huggingface-token", "hf_", f"hf_{_ALNUM}{{30,}}"),
    _token("inngest-key", "signkey-", "signkey-[a-z]+-[a-f0-9]{32,}"),
    _token("jwt", "eyJ", rf"eyJ{_URL_SAFE}{{8,}}\.{_URL_SAFE}{{8,}}\.{_URL_SAFE}*"),
    _token("langfuse-key", "sk-lf-", r"sk-lf-[a-f0-9\-]{36}"),
    _token("langsmith-key", "lsv2_", "lsv2_(?:pt|sk)_[a-f0-9_]{32,}"),
    _token("launchdarkly-key", "sdk-[0-9a-f]{8}-", r"sdk-[a-f0-9]{8}(?:-[a-f0-9]{4}){3}-[a-f0-9]{12}"),
    _token("linear-key", "lin_api_", f"lin_api_{_ALNUM}{{30,}}"),
    _token("mailchimp-key", r"-us\d", r"[a-f0-9]{32}-us\d\d?\b"),
    _token("mailgun-key", "key-", r"key-[a-f0-9]{32}\b"),
    _token("mercado-pago-token", "APP_USR-", r"APP_USR-\d+-\d+-[a-f0-9]{32}-\d+"),
    _token("newrelic-key", "NRAK-", "NRAK-[A-Z0-9]{24,}"),
    _token("notion-token", "ntn_", f"ntn_{_ALNUM}{{40,}}"),
    _token("npm-token", "npm_", f"npm_{_ALNUM}{{30,}}"),
    _token("openshift-token", "sha256~", f"sha256~{_URL_SAFE}{{43}}"),
    _token("perplexity-key", "pplx-", f"pplx-{_ALNUM}{{40,}}"),
    _token("planetscale-token", "pscale_", rf"pscale_(?:tkn|pw|oauth)_{_URL_SAFE}{{30,}}"),
    _token("postman-key", "PMAK-", r"PMAK-[a-fA-F0-9\-]{50,}"),
    _token("pulumi-token", "pul-", "pul-[a-f0-9]{40}"),
    _token("pypi-token", "pypi-AgE", f"pypi-AgE{_URL_SAFE}{{40,}}"),
    _token("replicate-token", "r8_", f"r8_{_ALNUM}{{30,}}"),
    _token("resend-key", "re_[a-z0-9]{8}_", rf"re_{_ALNUM}{{8}}_{_ALNUM}{{24}}\b"),
    _token("sanctum-token", r"\d[|][a-z0-9]{16}", rf"\d+\|{_ALNUM}{{40}}[a-f0-9]{{8}}\b"),
    _token("sendgrid-key", r"SG\.", rf"SG\.{_URL_SAFE}{{20,}}\.{_URL_SAFE}{{20,}}"),
    _token("sentry-token", "sntry", r"sntry[su]_[A-Za-z0-9_+/=]{40,}"),
    _token("shopify-token", "shp", "shp(?:at|ca|pa|ss)_[a-fA-F0-9]{24,}"),
    _token("slack-token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9\-]{10,}"),
    _token("square-token", "EAAA sq0", rf"EAAA[B-Za-z0-9_\-]{_URL_SAFE}{{58,}}|sq0(?:atp|csp)-{_URL_SAFE}{{22,}}"),
    _token("stripe-key", "k_live_ k_test_ whsec_", f"(?:[sr]k_(?:live|test)|whsec)_{_ALNUM}{{16,}}"),
    _token("supabase-key", "sbp_ sb_secret_", f"(?:sbp|sb_secret)_{_URL_SAFE}{{22,}}"),
    _token("tailscale-key", "tskey-", rf"tskey-[a-z]+-{_URL_SAFE}{{20,}}"),
    _token("terraform-token", r"\.atlasv1\.", rf"{_ALNUM}{{14}}\.atlasv1\.{_URL_SAFE}{{40,}}"),
    _token("vault-token", r"hvs\. hvb\.", rf"hv[sb]\.{_URL_SAFE}{{24,}}"),
    _token("vercel-token", "vercel_blob_rw_", r"vercel_blob_rw_\w{30,}"),
    _token("xai-key", "xai-", f"xai-{_ALNUM}{{40,}}"),
    Rule("azure-key", ("[+]a(?:st|sb|eh)", "acdb"), f"{_BASE64}{{76}}(?:[+]A(?:St|Sb|Eh)|ACDb){_BASE64}{{5,6}}=="),
    # Prefixes that a name could have too, so what follows must look generated.
    Rule(
        "token",
        (_SHORT_PREFIX.lower(),),
        rf"{_START}({_SHORT_PREFIX}[\w.+/=\-]{{11,}}[\w=\-])",
        is_generated,
    ),
    Rule(
        "token",
        (_TELLING_PREFIX,),
        rf"{_START}((?:{_ALNUM}{{1,16}}[_\-])?{_TELLING_PREFIX}{_URL_SAFE}{{24,}})",
        is_mixed_token,
    ),
    Rule("azure-secret", ("q~",), r"[\w~.\-]{3}[78]Q~[\w~.\-]{31,34}"),
    Rule("telegram-token", (":aa",), rf"\d{{8,10}}:AA{_URL_SAFE}{{30,}}"),
    Rule(
        "webhook",
        ("hooks.slack.com", "webhook"),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|/IncomingWebhook)"
        r"/([\w/\-]{20,})",
    ),
    Rule("api-key", ("alchemy.com", "infura.io"), r"(?:alchemy\.com|infura\.io)/v\d/([\w\-]{20,})"),
)

_BY_PLACE = (
    Rule("password", ("://",), r"""://[^\s/:@"']*:([^\s/"'`]+|\d*[^\s\d/"'`@][^\s"'`@]*)@[\w\[$]""", is_given),
    Rule("token", ("://",), rf"https?://({_ALNUM}{{24,}})@\w"),
    Rule("api-key", ("[?&]key=",), r"[?&]key=([\w%+=.\-]{20,})", is_beside_a_name),
    Rule(
        "signature",
        ("sig=", "signature="),
        r"(?i)[?&;](?:x-amz-signature|x-goog-signature|signature|sig)=([\w%+/=\-]{16,})",
    ),
    Rule(
        "credentials",
        ("authorization",),
        rf"(?i)authorization(?:{_QUOTE})?\s*[:=]\s*(?:{_QUOTE})?(?:basic|bearer|token|apikey|bot) +"
        r"([\w.:~+/=\-]{8,})",
    ),
    Rule("credentials", ("bearer ",), r"(?i)\bbearer +([\w.~+/=\-]{20,})", is_literal),
    Rule("credentials", (": bearer ",), r"(?i)authorization: bearer +()", is_no_word),
    Rule("credentials", (r"auth\W",), rf"""(?:"auth\\*": *{_QUOTE}|\b_auth *= *)([A-Za-z0-9+/]{{16,}}=*)"""),
    Rule("cookie", ("cookie:",), rf"""(?i)\bcookie(?:{_QUOTE})?: *\[?(?:{_QUOTE})?({_COOKIE})"""),
    Rule(
        "cookie",
        (" -b", "--cookie"),
        rf"""\b(?:curl|wget)\b(?:[^\n|]|\\\n)*? (?:-b *|--cookie[ =])\$?(?:{_QUOTE})?({_COOKIE})""",
    ),
    Rule("cookie", (_SESSION_COOKIE,), rf"""(?i)(?:{_SESSION_COOKIE})[\s=:,"'\\]*([\w%+/:.\-]{{16,}}=*)""", is_session),
    # A line of curl's cookie jar.
    Rule("cookie", ("true", "false"), r"(?:TRUE|FALSE)(?:\s|\\t)+\d+(?:\s|\\t)+[\w.\-]+(?:\s|\\t)+([^\s\\]{16,})"),
    Rule(
        "password-hash",
        (r"\$(?:2[aby]|argon2|apr1|[156y])\$|\$argon2|_sha\d+\$|scram-sha",),
        r"(?:\$(?:2[aby]|argon2(?:id|i|d)|apr1|[156y])|pbkdf2_sha\d+|SCRAM-SHA-256)\$[\w$./+=,:]{24,}",
    ),
    # A line of .pgpass.
    Rule(
        "password",
        (r":(?:5432|6432|5433|\*):",),
        r"""[\w*]:(?:5432|6432|5433|\*):[\w*\-]+:[\w*.\-]+:([^\s"']+)""",
        is_given,
    ),
    # Programs that take a password as an argument, with no flag that says so.
    Rule(
        "password",
        ("passwd ", "add_user", "change_password", "net use", "wpa_pass", "alias set", "securestring"),
        rf"\b(?:htpasswd -\w*n\w* {_ARGUMENT}|(?:htpasswd|mosquitto_passwd)(?: -\w+)* -\w*b\w*(?: -\w+)* {_ARGUMENT}{_ARGUMENT}"
        rf"|(?:rabbitmqctl (?:add_user|change_password)|net user|wpa_passphrase) {_ARGUMENT}|net use \w: {_ARGUMENT}|openssl passwd(?: -\w+)* "
        rf"|mc alias set {_ARGUMENT}{_ARGUMENT}{_ARGUMENT}|ConvertTo-SecureString (?:-String )?)()",
        is_argument,
    ),
    # Any program's short flag, if what follows looks like a password.
    Rule("password", (" -[pwak] ",), r" -[pPwak] ()", is_password_like),
    # With the user's name before it: `-u name:…`, Samba's `name%…` and Oracle's `name/…@`.
    Rule(
        "password",
        (" -[ua] ", " --(?:user|auth|cred)"),
        r""" (?:-[uUa]|--(?:user|auth|creds))[ =]["']?[\w.@\\\-]+[:%,]()""",
        is_password_like,
    ),
    Rule(
        "password",
        ("sqlplus", "pdp ", "oracle:"),
        r"""(?:\b(?:sqlplus|expdp|impdp)(?: -\w+)* |oracle:thin:)["']?\w+/["']?([^\s"']+?)["']?(?:@[\w/][\w.:/\-]*)?(?:[\s"']|$)""",
        is_given,
    ),
    # Redis's commands.
    Rule("password", ("setuser",), r"(?i)\bsetuser [^\n]*?[ '\"]>([^\s'\"]+)", is_given),
    # As Google shows an app's password, a wallet its seed, and a site its recovery codes.
    Rule(
        "password",
        ("pass",),
        r"(?i:app[ _\-]?(?:specific )?pass|smtp|gmail|mail_pass)[^\n]{0,60}?\b((?:[a-z]{4} ){3}[a-z]{4})\b",
        is_random_groups,
    ),
    Rule(
        "secret",
        ("mnemonic", "(?:seed|recovery)[ _]?(?:phrase|words)"),
        r"""(?i:mnemonic|(?:seed|recovery)[ _]?(?:phrase|words))[^\n]{0,40}?(?:[:="'`]|\bis)\s*((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b""",
        is_word_list,
    ),
    Rule(
        "secret",
        ("(?:recovery|backup)[ _]?code",),
        r"(?i:(?:recovery|backup)[ _]?codes?)[^\n]{0,60}?\W+((?:(?:[a-zA-Z]*\d\w*(?:-\w{4,})+|\w{4,}(?:-\w*\d\w*)+|\d{4} ?\d{4,})[\s,\-*]*)+\b)",
    ),
    # A plain word, on a line of its own in a settings file.
    Rule(
        "password",
        ("pass[wp]",),
        r"(?m)^[ \t+\-]*[\w.\-]*(?i:password|passwd|passphrase)(?:: +|=)([a-z]{6,}(?:[\-_ ][a-z]{3,})*)[ \t]*$",
        is_setting,
    ),
    Rule(
        "password",
        ("curl",),
        r"""\bcurl\b(?:[^\n|]|\\\n)*? (?:-u *|--user[ =])["']?[^\s:"']+:["']?([^\s"']+)""",
        is_given,
    ),
    _flag("mysql mariadb", r"(?:mysql|mariadb)\w*", "-p"),
    _flag("sshpass", "sshpass", "-p *"),
    _flag("login", "(?:docker|podman|az|oc|cf|registry) login", "-p +"),
    _flag("mongo", "mongo(?:sh|dump|restore|import|export)?", "-p +"),
    _flag("redis-cli valkey-cli", "(?:redis|valkey)-cli", "-a +"),
    _flag("sqlcmd bcp zip ipmitool mosquitto_", "sqlcmd|bcp|(?:un)?zip|ipmitool|mosquitto_[ps]ub", "-P +"),
    _flag("ldap add-[a-z]+-password", r"ldap[a-z]+|add-\w+-password", "-w +"),
    _flag(r"7z rar\b", "7z[az]?|(?:un)?rar", "-h?p"),
    _flag("ssh-keygen", "ssh-keygen", "-[NP] +"),
    _flag("snmp", r"snmp\w+", "-[cAX] +"),
    _flag("openssl", "openssl (?:enc|aes[\\w\\-]*)", "-k +"),
    _flag("xfreerdp", r"xfreerdp\d?", "/p:"),
    _flag("mysqladmin", "mysqladmin", "password +"),
    Rule("password", ("requirepass", "masterauth"), r"\b(?:requirepass|masterauth) +()", is_no_word),
    # A user and a password as two arguments.
    Rule(
        "password",
        (r"(?:auth|credentials?|login) ?=? ?\(",),
        rf"""(?i)(?:auth|credentials?|login) ?=? ?\({_QUOTE}[^\s"'\\]+{_QUOTE}, *{_QUOTE}([^\s"'\\]+)""",
        is_no_word,
    ),
    # Typed into a page by a browser's driver.
    Rule(
        "password",
        ("pass[wp]",),
        r"""(?i)pass(?:word|phrase)[^\n(]{0,30}\)\.(?:fill|type|send_?keys|press_?sequentially)\(\\*["']([^\n"'\\]+)""",
        is_no_word,
    ),
    # The same by an MCP tool, whose arguments name the field and then give the text.
    Rule(
        "password",
        ("pass[wp]",),
        r"""(?i)"(?:element|selector)\\*": *\\*"[^"\n]{0,60}pass(?:word|phrase)[^\n{}]{0,120}?"""
        r""""(?:text|value)\\*": *()""",
        is_given,
    ),
    Rule("secret", ("secret set ",), r"\bsecret set(?: [^\s|;&]+){0,8}? (?:-b|--body|--value)[ =]()", is_given),
    Rule("password", ("password '",), r"(?:(?i:\b(?:with|encrypted|login) password)|\bPASSWORD) '([^'\n]+)'", is_given),
    Rule("password", ("identified by",), r"(?i)\bidentified by '([^'\n]+)'", is_given),
    Rule("password", ("machine ",), r"\bmachine +\S+\s+login +\S+\s+password +(\S+)"),
    Rule("password", ("@tcp", "@unix"), r"""\w:([^\s:"'`]+)@(?:tcp|unix)\(""", is_given),
    Rule(
        "password",
        ("echo ", "printf "),
        rf"""\b(?:echo(?: -n)?|printf(?: ["']?%s["']?)?) ()[^\s|]+ *\|[^\n|]*?(?:(?i:{_SECRET_NAME})|_KEY\b)""",
        is_no_word,
    ),
    Rule("password", (" pass:",), r"-pass(?:in|out)? pass:()", is_given),
    # Tests pass too, so it takes a user before it.
    Rule(
        "password",
        (r"p(?:ass|wd?)\W? ?[:=]",),
        r"""(?i)(?:user|username|login|email)["']? ?[:=] ?\S+?(?:\s|\\n)+["']?(?:pass|pwd?)["']? ?[:=] ?()""",
        is_no_word,
    ),
    Rule(
        "password",
        (r"(?:pwd?|pass)\W+[:=]",),
        rf"(?i){_QUOTE}(?:pwd?|pass){_QUOTE} ?(?::|=>) ?{_QUOTE}([^\s\"'\\]{{6,}}){_QUOTE}",
        is_password_value,
    ),
    Rule("password", (";pwd=",), r"(?i);pwd=()", is_literal),
)

_BY_NAME = (
    # With a type, as in `apiKey: string = "…"`.
    Rule("secret", _SECRET_HINTS, rf"(?i){_SECRET_NAME}:? [\w&.<>\[\]' |]{{1,30}} = {_QUOTE}([^\n\"'\\]+)", is_literal),
    # As a pair: `getenv("DB_PASSWORD", "…")`.
    Rule("secret", _SECRET_HINTS, rf"(?i){_SECRET_NAME}{_QUOTE}, *{_QUOTE}([^\s\"'\\]+)", is_no_word),
    # A name in one field and its value in the next, in YAML, JSON or XML.
    Rule(
        "secret",
        (r"""value[\\"']*[:=>]""",),
        rf"""(?i)(?:name|key)[\\"']*[:=>][\\"' ]*[\w.:/\-]*(?:{_SECRET_NAME}|_key)(?:_[A-Z0-9]+)?"""
        r"""(?:[\\"',\s\d→+<]|\\n|/\w+>|\b(?:ref|type)[\\"': ]+\w+)+[a-z]*value[\\"']*[:=>] *()""",
        is_literal,
    ),
    # As pydantic repeats what it refused.
    Rule("secret", ("input_value=",), rf"(?i){_SECRET_NAME}{_BREAK}{_IN_LINE}{{0,200}}?input_value=()", is_literal),
    # With a suffix, as in DB_PASSWORD_PROD.
    Rule("secret", _SECRET_HINTS, r"(?:PASSWORD|SECRET|TOKEN|API_?KEY)(?:_[A-Z0-9]+){1,2}(?:=|: )()", is_literal),
    Rule("secret", ("</",), rf"(?i)<[\w:.\-]*{_SECRET_NAME}>([^<\n]+)</", is_literal),
    Rule(
        "secret",
        ("</",),
        rf"""(?i)(?:name|key|id)={_QUOTE}[\w.:\-]*(?:{_SECRET_NAME}|_key){_QUOTE}[^<>\n]*>([^<\s]+)</""",
        is_literal,
    ),
    # After a space: as a flag, in a Dockerfile, or in a command that sets it.
    Rule(
        "secret",
        _SECRET_HINTS,
        rf"(?i)(?:(?:\s|^)--?[\w\-]*?"
        r"|\b(?:(?-i:ENV)|define|set -[gxU]+|setx|setenv|(?:config|configure|secrets?) set(?: --[\w\-]+)*) [\w.:/\-]*)"
        rf"{_SECRET_NAME} +(?:(?:-b|--body|--value) +)?()",
        is_literal,
    ),
    Rule(
        "secret",
        _SECRET_HINTS,
        rf"(?i){_SECRET_NAME}(?:{_QUOTE}\]?|\*\*|`)?[ \t]*(?:[:?]=|\|\|=|=>|:-|:\*\* |[:=])[ \t]*()",
        is_literal,
    ),
    Rule("secret", ("_key",), rf"\b[A-Z][A-Z0-9_]*_KEY[ \t]*[:=][ \t]*(?:{_QUOTE})?([\w+/=\-]{{20,}})", is_literal),
    Rule(
        "secret",
        ("password is", "passphrase is", "token is", "key is", "secret is", "api key:"),
        r"(?i)\b(?:(?:password|passphrase|token|api key|secret) is:?|api key:) +()",
        is_no_word,
    ),
    Rule("secret", (" set to ",), rf"(?i)(?:{_SECRET_NAME}|(?-i:_KEY))[`*]* (?:(?:is|was|now) )*set to ()", is_no_word),
    Rule("secret", _SECRET_HINTS, rf"""(?i){_SECRET_NAME}{_GAP}()[\w/][^\s"'`<>(\[\\]{{7}}""", is_beside_a_name),
    Rule("secret", _LOOSE_HINTS, rf"(?i){_LOOSE_NAME}{_GAP}{_GENERATED}", is_key),
    # Names are too common to search on from each, so this finds what may be generated, and looks back.
    Rule(
        "secret",
        ("key", "token", "secret", "password", "credential"),
        r"[\w+/~.\-]*(?:\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]+[a-z]{1,2}[A-Z])[\w+/~.\-]*[\w+/\-]=*",
        is_near_a_name,
        reach=100,
    ),
)

RULES = (*_BY_FORM, *_BY_PLACE, *_BY_NAME)

SEARCHES = (
    Search("password", secret_prose.PASSWORD_CUE, f"(?i){secret_prose.PASSWORD_CUE}", secret_prose.near_password),
    Search("password", secret_prose.LOGIN_CUE, f"(?i){secret_prose.LOGIN_CUE}", secret_prose.near_login),
    Search("secret", secret_prose.KEY_CUE, f"(?i){secret_prose.KEY_CUE}", secret_prose.near_key),
    Search("secret", secret_calls.FUNCTION, f"(?i){secret_calls.FUNCTION}", secret_calls.in_arguments),
    Search("password", "echo |printf |yes ", secret_calls.ECHO, secret_calls.in_pipe),
    Search("password", secret_calls.TYPING, secret_calls.TYPING, secret_calls.in_keystrokes),
    Search("secret", "://", secret_unlabelled.URL, secret_unlabelled.in_url),
    Search("password", "<<<", "<<< ?", secret_calls.in_pipe),
    Search("secret", "[$%❯➜>#] ", secret_output.PROMPT_LINE, secret_output.below_prompt),
    Search("secret", secret_tables.COLUMN, secret_tables.HEADER, secret_tables.in_columns),
    Search("secret", "insert into", r"(?i)\binsert into [^\s(]+\s*", secret_tables.in_insert),
)
