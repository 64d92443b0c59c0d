"""The rules for secrets known by where they stand (in a URL, a header, a command, after a name), and all `RULES`."""

from afterword.redaction.rules.rule import BREAK, IN_LINE, Rule
from afterword.redaction.rules.shapes import is_password_like, is_password_value
from afterword.redaction.rules.token_formats import BY_FORM
from afterword.redaction.rules.values import (
    is_argument,
    is_beside_a_name,
    is_cookie,
    is_given,
    is_key,
    is_literal,
    is_near_a_name,
    is_random_bytes,
    is_random_groups,
    is_session,
    is_setting,
    is_unusual_literal,
    is_word_list,
)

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
_COOKIE = r"""[\w.\-]+=[^\n"'`\\]{12,}"""
_SESSION_COOKIE = (
    r"connect\.sid|(?:php|j|asp\.net_)sess(?:ion)?id|\bsessionid=|_session=|\bsession=|\bsid=|remember_\w+="
)
_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s\-]\S*) +"""


def _flag(hints: str, programs: str, flag: str) -> Rule:
    """Return the rule for programs that take a password after a flag whose name does not say so."""
    return Rule(
        "password", tuple(hints.split()), rf"\b(?:{programs}) (?:(?:[^\n|;&]|\\\n)*? )??'?{flag}()", is_argument
    )


_BY_PLACE = (
    Rule("password", ("://",), r"""://[^\s/:@"']*:([^\s/"'`]+|\d*[^\s\d/"'`@][^\s"'`@]*)@[\w\[$]""", is_given),
    Rule("token", ("://",), r"https?://([A-Za-z0-9]{24,})@\w"),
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
        is_given,
    ),
    Rule("credentials", ("bearer ",), r"(?i)\bbearer +([\w.~+/=\-]{20,})", is_literal),
    Rule("credentials", (": bearer ",), r"(?i)authorization: bearer +()", is_unusual_literal),
    Rule("credentials", (r"auth\W",), rf"""(?:"auth\\*": *{_QUOTE}|\b_auth *= *)([A-Za-z0-9+/]{{16,}}=*)"""),
    Rule("cookie", ("cookie:",), rf"""(?i)\bcookie(?:{_QUOTE})?: *\[?(?:{_QUOTE})?({_COOKIE})""", is_cookie),
    Rule(
        "cookie",
        (" -b", "--cookie"),
        rf"""\b(?:curl|wget)\b(?:[^\n|]|\\\n)*? (?:-b *|--cookie[ =])\$?(?:{_QUOTE})?({_COOKIE})""",
        is_cookie,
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
        r"""[\w*]:(?:5432|6432|5433|\*):[\w*\-]+:[a-zA-Z][\w.\-]*:([^\s"']+)""",
        is_given,
    ),
    # Programs that take a password as an argument, with no flag that says so.
    Rule(
        "password",
        ("passwd ", "add_user", "change_password", "net use", "wpa_pass", "alias set", "securestring"),
        rf"\b(?:htpasswd -\w*n\w* {_ARGUMENT}"
        rf"|(?:htpasswd|mosquitto_passwd)(?: -\w+)* -\w*b\w*(?: -\w+)* {_ARGUMENT}{_ARGUMENT}"
        rf"|(?:rabbitmqctl (?:add_user|change_password)|net user|wpa_passphrase) {_ARGUMENT}"
        rf"|net use \w: {_ARGUMENT}|openssl passwd(?: -\w+)* "
        rf"|mc alias set {_ARGUMENT}{_ARGUMENT}{_ARGUMENT}|ConvertTo-SecureString (?:-String )?)()",
        is_argument,
    ),
    # Any program's short flag, if what follows looks like a password.
    Rule("password", (" -[pwak] ",), r"\S+ -[pPwak] ()", is_password_like),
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
        r"""(?:\b(?:sqlplus|expdp|impdp)(?: -\w+)* |oracle:thin:)"""
        r"""["']?\w+/["']?([^\s"']+?)["']?(?:@[\w/][\w.:/\-]*)?(?:[\s"']|$)""",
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
        r"""(?i:mnemonic|(?:seed|recovery)[ _]?(?:phrase|words))[^\n]{0,40}?(?:[:="'`]|\bis)\s*"""
        r"""((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b""",
        is_word_list,
    ),
    Rule(
        "secret",
        ("(?:recovery|backup)[ _]?code",),
        r"(?i:(?:recovery|backup)[ _]?codes?)[^\n]{0,60}?\W+"
        r"((?:(?:[a-zA-Z]*\d\w*(?:-\w{4,})+|\w{4,}(?:-\w*\d\w*)+|\d{4} ?\d{4,})[\s,\-*]*)+\b)",
    ),
    # A plain word, on a line of its own in a settings file.
    Rule(
        "password",
        ("pass[wp]",),
        r"(?m)(?:^|\\n)[ \t+\-]*[\w.\-]*(?i:password|passwd|passphrase)(?:: +|=)"
        r'([a-z]{6,}(?:[\-_ ][a-z]{3,})*)[ \t]*(?:$|\\n|")',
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
    Rule("password", ("requirepass", "masterauth"), r"\b(?:requirepass|masterauth) +()", is_unusual_literal),
    # A user and a password as two arguments.
    Rule(
        "password",
        (r"(?:auth|credentials?|login) ?=? ?\(",),
        rf"""(?i)(?:auth|credentials?|login) ?=? ?\({_QUOTE}[^\s"'\\]+{_QUOTE}, *{_QUOTE}([^\s"'\\]+)""",
        is_given,
    ),
    # Typed into a page by a browser's driver.
    Rule(
        "password",
        ("pass[wp]",),
        r"""(?i)pass(?:word|phrase)[^\n(]{0,30}\)\.(?:fill|type|send_?keys|press_?sequentially)\(\\*["']([^\n"'\\]+)""",
        is_unusual_literal,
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
    Rule("password", ("identified ",), rf"""(?i)\bidentified (?:with \w+ )?by {_QUOTE}([^'"\\\n]+)""", is_given),
    Rule("password", (r"pwd=\{|password=\{",), r"(?i);(?:pwd|password)=\{([^{}\s]*;[^{}\s]*)\}"),
    Rule("password", (r"=raw\(",), r"(?i:password|secret\w*)=RAW\(([^)\n]+)\)", is_given),
    Rule("password", ("wifi:",), r"WIFI:(?:\w:[^;\n]*;)*P:([^;\n]+)", is_given),
    # A number, which only these words tell from any other.
    Rule(
        "password",
        ("pin", "puk", "pass(?:key|code)", "unlock", "(?:door|access|security|gate|lock) code"),
        r"(?:(?:\b|_)(?:PIN|PUK)\b|-pin\b|(?i:(?:my|the|sim|card) p(?:in|uk)\b"
        r"|pass(?:key|code)|\bunlocks?\b|(?:door|access|security|gate|lock) code))"
        r"""[a-zA-Z_ ]{0,24}[\s:=("'`]+(\d{4,8})(?:[.,]?(?:\s|$)|[)"'`;])""",
    ),
    # A key as a list of bytes.
    Rule(
        "secret",
        (r"(?:key|secret|seed)[\w\[\]\"' ]{0,9}[:=]",),
        r"""(?i)(?:key|secret|seed)[\w\[\]"' ]{0,9}[:=][\w .(]{0,30}[\[{]\s*"""
        r"""((?:(?:0x[0-9a-f]{2}|\d{1,3}),\s*){15,}\w+)""",
        is_random_bytes,
    ),
    Rule("password", ("machine ",), r"\bmachine +\S+\s+login +\S+\s+password +(\S+)"),
    Rule("password", ("@tcp", "@unix"), r"""\w:([^\s:"'`]+)@(?:tcp|unix)\(""", is_given),
    Rule(
        "password",
        ("echo ", "printf "),
        rf"""\b(?:echo(?: -n)?|printf(?: ["']?%s["']?)?) ()[^\s|]+ *\|[^\n|]*?(?:(?i:{_SECRET_NAME})|_KEY\b)""",
        is_unusual_literal,
    ),
    Rule("password", (" pass:",), r"-pass(?:in|out)? pass:()", is_given),
    # Tests pass too, so it takes a user before it.
    Rule(
        "password",
        (r"p(?:ass|wd?)\W? ?[:=]",),
        r"""(?i)(?:user|username|login|email)["']? ?[:=] ?\S+?(?:\s|\\n)+["']?(?:pass|pwd?)["']? ?[:=] ?()""",
        is_unusual_literal,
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
    Rule("secret", _SECRET_HINTS, rf"(?i){_SECRET_NAME}{_QUOTE}, *{_QUOTE}([^\s\"'\\]+)", is_unusual_literal),
    # A name in one field and its value in the next, in YAML, JSON or XML.
    Rule(
        "secret",
        (r"""value[\\"']*[:=>]""",),
        rf"""(?i)(?:name|key)[\\"']*[:=>][\\"' ]*[\w.:/\-]*(?:{_SECRET_NAME}|_key)(?:_[A-Z0-9]+)?"""
        r"""(?:[\\"',\s\d→+<]|\\n|/\w+>|\b(?:ref|type)[\\"': ]+\w+)+[a-z]*value[\\"']*[:=>] *()""",
        is_literal,
    ),
    # As pydantic repeats what it refused.
    Rule("secret", ("input_value=",), rf"(?i){_SECRET_NAME}{BREAK}{IN_LINE}{{0,200}}?input_value=()", is_literal),
    # With a suffix, as in DB_PASSWORD_PROD.
    Rule("secret", _SECRET_HINTS, r"(?:PASSWORD|SECRET|TOKEN|API_?KEY)(?:_[A-Z0-9]+){1,2}(?:=|: )()", is_literal),
    Rule("secret", ("</",), rf"(?i)<[\w:.\-]*(?:{_SECRET_NAME}|\bpass)(?: [^<>\n/]*)?>([^<\n]+)</", is_literal),
    Rule(
        "secret",
        ("</",),
        rf"""(?i)(?:name|key|id)={_QUOTE}[\w.:\-]*(?:{_SECRET_NAME}|_key){_QUOTE}[^<>\n]*>([^<\s]+)</""",
        is_literal,
    ),
    # Where a variable could stand as well, a value with words that code seldom has.
    Rule(
        "password",
        ("pass", "pw", "pepper", "salt", "secret", "psk"),
        rf"""(?i)(?:pass(?:word|wd|phrase)?|pwd?|pepper|salt|secret|psk)(?:=|(?:{_QUOTE})?[ \t]*[:=][ \t]*[bN]?)()""",
        is_password_value,
    ),
    Rule("secret", ("secrets? set",), r"\bsecrets? set \S+ ()", is_password_value),
    Rule("secret", ("_salt|_key",), rf"""_(?:SALT|KEY){_QUOTE}, *'([^'\n]{{64}})'"""),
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
        is_unusual_literal,
    ),
    Rule(
        "secret",
        (" set to ",),
        rf"(?i)(?:{_SECRET_NAME}|(?-i:_KEY))[`*]* (?:(?:is|was|now) )*set to ()",
        is_unusual_literal,
    ),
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

RULES = (*BY_FORM, *_BY_PLACE, *_BY_NAME)
