"""The rules for secrets that are known by their form, wherever they stand."""

from afterword.redaction.rules.rule import BREAK, IN_LINE, Rule
from afterword.redaction.rules.values import is_generated, is_mixed_token, is_random_bytes

_URL_SAFE = r"[A-Za-z0-9_\-]"
_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/=]"
# After an escape such as \n or %3D there is no word boundary.
_START = r"(?:\b|\\[nrt]|\\u00[0-9a-f]{2}|%[0-9A-F]{2})"
_SHORT_PREFIX = (
    r"(?:(?:AVNS|bkua|CCIPAT|CLOJARS|e2b|figd|fw|jina|nfp|npg|ops|pcsk|phx|pn[bu]|rnd|rpa|sgp|sk|sq[apu])_"
    r"|(?:CFPAT|csk|fc|HRKU|llx|nvapi|pat-(?:na|eu)1|tvly|xkeysib)-"
    r"|(?:dt0c01|pat[A-Za-z0-9]{14}|sk|sl)\.|ABSK|AKCp|AQVN|ATBB|BSA|LTAI|oy2)"
)
# Makers' prefixes often say what they are, as in `acme_live_`.
_DESCRIPTIVE_PREFIX = r"(?:api|key|live|pat|secret|sk|token)[_\-]"
_KEY_LABEL = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
# A diff, a numbered listing or grep puts something before each line.
_KEY_LINE = rf"{IN_LINE}*{_BASE64}{{40}}"
_KEY_PART = rf"[\s\\n\d→|:+#>*\-]*{_BASE64}{{16,}}"


def _token(name: str, hints: str, pattern: str) -> Rule:
    """Return the rule for a token that starts at a word boundary. `hints` are separated by spaces."""
    return Rule(name, tuple(hints.lower().split()), f"{_START}({pattern})")


BY_FORM = (
    # The search for its end stops at the next key, or each of many beginnings would read all that follows.
    Rule(
        "private-key",
        ("private key",),
        rf"-----BEGIN {_KEY_LABEL}(?:(?:-{{0,4}}[^\-])*-{{5,}}END {_KEY_LABEL}"
        rf"|(?:{BREAK}{IN_LINE}*){{0,3}}?(?:{BREAK}{_KEY_LINE})+(?:{_KEY_PART})*|(?:{_KEY_PART})+)",
    ),
    Rule(
        "private-key",
        ("-----end",),
        rf"{_BASE64}{{16,}}(?:{BREAK}{_KEY_LINE}|[\s\\n]+{_BASE64}{{16,}})*(?:{BREAK}{IN_LINE}*| {_BASE64}+)?"
        rf"(?:{BREAK}{IN_LINE}*?|\s*)-----END {_KEY_LABEL}",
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
        (_DESCRIPTIVE_PREFIX,),
        rf"{_START}((?:{_ALNUM}{{1,16}}[_\-])?{_DESCRIPTIVE_PREFIX}{_URL_SAFE}{{24,}})",
        is_mixed_token,
    ),
    Rule("private-key", (r"\d,\d{1,3}\]",), r"\[((?:\d{1,3},){63}\d{1,3})\]", is_random_bytes),  # Solana's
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
