"""The words that announce a secret, and those that say that a value is none.

The patterns are for text in lower case, and are valid both for RE2 and for Python.
"""

import re
from functools import lru_cache

from afterword.text.lazy_regex import lazy_regex

PASSWORD = (
    r"pass ?(?:word|phrase|code)|passw(?:or)?[dt]|pasword|passowrd|kennwort|mot de passe|contrase[ñn]a|senha"
    r"|palavra-passe|wachtwoord|l[öo]senord|passord|adgangskode|salasana|has[łl]o|heslo|jelsz[óo]|parola|[şs]ifre"
    r"|kata sandi|sandinya|mật khẩu|парол[ьяеію]|κωδικ[όο]ς|密[码碼]|口令|パスワード|暗証番号|비밀번호|비번|암호|पासवर्ड"
    r"|كلمة (?:المرور|السر)|סיסמ[הא]|รหัสผ่าน"
)
# These are also parts of other words.
SHORT_PASSWORD = r"(?:bind|root|db)?pw|pwd|pswd|pword|psk|mdp|clave"
KEY = (
    r"key|token|secret|credential|schl[üu]ssel|cl[ée] |clef|jeton|llave|chave|chiave|segredo|sleutel|klucz|anahtar"
    r"|ключ|токен|секрет|密[钥鑰]|秘钥|令牌|キー|トークン|シークレット|토큰|시크릿|키[는가: ]"
)
LOGIN = (
    r"log(?:ged|ging)?[ \-]?(?:in|on)|sign(?:ed|ing)?[ \-]?in|creds|credentials|credenciales|credenciais|credenziali"
    r"|identifiants|zugang|anmeld|einlogg|inlogg|iniciar? sesi[óo]n|логин|账[号户]|登录|ログイン|로그인|계정"
)

_PIECE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Za-z]+")
_PASSWORD_NAME = lazy_regex(
    rf"(?:{PASSWORD})(?!less)|\b(?:{SHORT_PASSWORD}|(?:db|pg|ssh|root|user)?pass|[a-z]{{2,6}}pwd?|pin|puk)\b"
)
_KEY_NAME = lazy_regex(
    r"(?:secret|token|credential|mnemonic|keypair|(?<!mon|don|hot|tur|hoc|pub|sub)key)s?\b|\b(?:creds|pat|salt|pepper|t?otp)\b"
)
# `token_url` and `password_length` are about a secret, and hold none.
_ABOUT_A_SECRET = lazy_regex(
    r"\b(?:ur[li]|file|path|dir|name|id|arn|type|len|length|ttl|expir\w+|lifetime|at|header|field|endpoint|enabled"
    r"|required|limit|count|prefix|regex|pattern|policy|used|usage|changed|set|strength|hint|version|size|age)s?\Z"
    r"|\b(?:pub|public|publishable|has|is|max|min|num|total|cache|idempotency|foreign|primary|partition|sort)\b"
)
_IDENTIFIES = lazy_regex(
    r"(?:pub(?:lic|lishable)?|cache|idempotency|etag|commit|rev(?:ision)?|request|trace|span|fingerprint|thumbprint|sha"
    r"|md|h|hash|digest|(?:check|sha)?sum|integrity|[ug]{0,2}id|sid|oid|arn|ur[li]|path|file|name|version|address|page"
    r"|cursor|nonce|slug|sub|kid|serial|job|run|build|task|container|image|pod|branch|accessor|signature|tx)s?"
    r"|account|zone|tenant|project"
)


def split_name(name: str) -> list[str]:
    """Return the words of a name in any style, in lower case: `dbPassword2` gives `db` and `password`."""
    return [piece.lower() for piece in _PIECE.findall(name)]


@lru_cache(maxsize=1024)
def names_password(name: str) -> bool:
    """Return whether a variable, file, column or field of this name holds a password."""
    words = " ".join(split_name(name))
    return bool(_PASSWORD_NAME.search(words) or re.search(PASSWORD, name.lower())) and not _ABOUT_A_SECRET.search(words)


@lru_cache(maxsize=1024)
def names_secret(name: str) -> bool:
    """Return whether a variable, file, column or field of this name holds a password, a key or a token."""
    words = " ".join(split_name(name))
    return names_password(name) or (bool(_KEY_NAME.search(words)) and not _ABOUT_A_SECRET.search(words))


@lru_cache(maxsize=1024)
def names_identifier(label: str) -> bool:
    """Return whether random text under this label only identifies something, as under `request_id` or `sha256`."""
    return any(map(_IDENTIFIES.fullmatch, split_name(label)[-2:]))
