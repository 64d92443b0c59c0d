"""Rarer kinds, in other languages and tools. The rules are tuned on this set too."""

import json
import textwrap
from html import escape
from urllib.parse import quote

from .made_up import UUID, WORDS, Kind, block, encoded, filled, whole
from .places import BLOCKS, KEYS, LINES, PASSWORDS, TOKENS, Place, nested, prefixed

KINDS = [
    Kind("Airtable token", "AIRTABLE_TOKEN", "pat{a14}.{h64}"),
    Kind("Alibaba key id", "ALIBABA_CLOUD_ACCESS_KEY_ID", "LTAI5t{a18}"),
    Kind("Bedrock key", "AWS_BEARER_TOKEN_BEDROCK", "ABSKQmVkcm9ja0FQSUtleS{b108}=="),
    Kind("Bitbucket app password", "BITBUCKET_APP_PASSWORD", "ATBB{a24}{H8}"),
    Kind("Brevo key", "BREVO_API_KEY", "xkeysib-{h64}-{a16}"),
    Kind("Buildkite token", "BUILDKITE_API_TOKEN", "bkua_{h40}"),
    Kind("CircleCI token", "CIRCLE_TOKEN", "CCIPAT_{a22}_{h40}"),
    Kind("crates.io token", "CARGO_REGISTRY_TOKEN", "cio{a32}"),
    Kind("Dropbox token", "DROPBOX_TOKEN", "sl.{u136}"),
    Kind("Dynatrace token", "DT_API_TOKEN", "dt0c01.{~U24}.{U64}"),
    Kind("ElevenLabs key", "ELEVEN_API_KEY", "sk_{h48}"),
    Kind("Figma token", "FIGMA_PAT", "figd_{u40}"),
    Kind("Firecrawl key", "FIRECRAWL_KEY", "fc-{h32}"),
    Kind("Heroku OAuth token", "HEROKU_API_KEY", "HRKU-AA{u58}"),
    Kind("HubSpot token", "HUBSPOT_ACCESS_TOKEN", f"pat-na1-{UUID}"),
    Kind("Mapbox secret token", "MAPBOX_DOWNLOADS_TOKEN", "sk.eyJ1Ijoi{a60}.{u22}"),
    Kind("Meta token", "WHATSAPP_TOKEN", "EAAG{a180}"),
    Kind("Neon password", "PGPASSWORD", "npg_{a12}"),
    Kind("Netlify token", "NETLIFY_AUTH_TOKEN", "nfp_{a36}"),
    Kind("NVIDIA key", "NVIDIA_API_KEY", "nvapi-{u64}"),
    Kind("1Password service token", "OP_SERVICE_ACCOUNT_TOKEN", "ops_eyJ{a300}"),
    Kind("Pinecone key", "PINECONE_API_KEY", "pcsk_{a6}_{a63}"),
    Kind("PostHog key", "POSTHOG_PERSONAL_API_KEY", "phx_{a47}"),
    Kind("Render key", "RENDER_API_KEY", "rnd_{a28}"),
    Kind("SonarQube token", "SONAR_TOKEN", "squ_{h40}"),
    Kind("Tavily key", "TAVILY_API_KEY", "tvly-dev-{a32}"),
    Kind("Claude OAuth token", "CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-{u95}"),
    Kind("Stripe restricted key", "STRIPE_KEY", "rk_live_{a99}"),
    Kind("Algolia admin key", "ALGOLIA_ADMIN_KEY", "{h32}", "key"),
    Kind("Auth0 secret", "AUTH0_CLIENT_SECRET", "{u64}", "key"),
    Kind("Cohere key", "CO_API_KEY", "{a40}", "key"),
    Kind("Fernet key", "AIRFLOW__CORE__FERNET_KEY", "{u43}=", "key"),
    Kind("Okta token", "OKTA_API_TOKEN", "00{u40}", "key"),
    Kind("Snyk token", "SNYK_TOKEN", lambda random: whole(filled(UUID, random).text), "key"),
    Kind("TOTP seed", "TOTP_SECRET", "{T32}", "key"),
    Kind("Vercel token", "VERCEL_TOKEN", "{a24}", "key"),
    Kind("Weights & Biases key", "WANDB_API_KEY", "{h40}", "key"),
    Kind("WireGuard key", "WG_PRIVATE_KEY", "{b43}=", "key"),
    Kind("Gmail app password", "EMAIL_HOST_PASSWORD", "{w16}", "password"),
    Kind("Keystore password", "KEYSTORE_PASSWORD", "{a6}-{a6}-{a6}", "password"),
    Kind("Long password with signs", "SMTP_PASS", "{p28}", "password"),
    Kind("Word and year", "REDIS_PASSWORD", lambda random: whole(f"{random.choice(WORDS)}@2024"), "password"),
    Kind("DSA key", "SSH_KEY", block("DSA PRIVATE KEY", "MIIBuwIBAAKBgQ", 596), "block"),
    Kind("Encrypted key", "CLIENT_KEY", block("ENCRYPTED PRIVATE KEY", "MIIFHDBOBgkqhkiG", 1752), "block"),
    Kind("Ed25519 key", "JWT_KEY", block("PRIVATE KEY", "MC4CAQAwBQYDK2VwBCIEI", 64), "block"),
]


def _commented(raw, **_):
    return prefixed("# ", "\n".join(raw.split("\n")[:-1]))


PLACES = [
    Place("/proc/environ", LINES, "HOME=/home/app\0{NAME}={raw}\0TERM=xterm\0"),
    Place("fish", LINES, "set -gx {NAME} {shell}", "command"),
    Place("cmd.exe", LINES, 'set "{NAME}={raw}"'),
    Place("shell default", LINES, ': "${{{NAME}:-{raw}}}"'),
    Place("Makefile", LINES, "{NAME} ?= {raw}\nall: build"),
    Place("systemd", LINES, '[Service]\nEnvironment="{NAME}={raw}"'),
    Place("heroku config", LINES, "=== shop Config Vars\n{NAME}:     {raw}\nLANG:     C"),
    Place("table", LINES, "│ NAME │ VALUE │\n│ {NAME} │ {raw} │"),
    Place("vault kv get", LINES, "Key          Value\n---          -----\n{name}     {raw}"),
    Place("CSV", LINES, "name,value\n{NAME},{raw}\nPORT,80"),
    Place("here-document", LINES, "cat > app.conf <<EOF\n{name}={raw}\nEOF", "command"),
    Place("piped to a login", LINES, "echo {shell} | docker login -u ada --password-stdin", "command"),
    Place("helm", LINES, "helm upgrade shop . --set app.{camel}={shell},replicas=2", "command"),
    Place("Java property", LINES, "java -D{dotted}={shell} -jar shop.jar", "command"),
    Place("aws ssm", LINES, "aws ssm put-parameter --name /shop/{NAME} --value {shell}", "command"),
    Place("HTTPie", KEYS, "http GET api.example.com/me X-Auth-Token:{raw}", "command"),
    Place("curl over lines", LINES, "curl https://api.example.com \\\n  --user 'ada:{raw}' \\\n  -X POST", "command"),
    Place("openssl", PASSWORDS, "openssl pkcs12 -export -in a.crt -passout pass:{shell}", "command"),
    Place("keytool", PASSWORDS, "keytool -list -keystore release -storepass {shell}", "command"),
    Place("mongosh", PASSWORDS, "mongosh --host db.example.com -u shop -p {shell}", "command"),
    Place("pip index", KEYS, "Looking in indexes: https://__token__:{url}@packages.example.com/simple"),
    Place("URL in a URL", KEYS, lambda raw, **_: "GET /go?next=" + quote(f"/a?access_token={raw}", safe="")),
    Place("fetch", KEYS, "await fetch(url, {{ headers: {{ Authorization: `Bearer {raw}` }} }})"),
    Place("HAR", KEYS, '"headers": [\n  {{\n    "name": "x-api-key",\n    "value": {json}\n  }}\n]'),
    Place("httpx headers", KEYS, "headers = [(b'host', b'example.com'), (b'x-api-key', b'{raw}')]"),
    Place("Go map", LINES, "config: map[{camel}:{raw} region:eu]"),
    Place("Rust debug", LINES, "Config {{ {name}: Some({json}), port: 80 }}"),
    Place("Java setter", LINES, lambda camel, json, **_: f"builder.set{camel[0].upper()}{camel[1:]}({json});"),
    Place("Ruby", LINES, "ENV['{NAME}'] ||= '{raw}'"),
    Place("PHP", LINES, "return [\n    '{name}' => '{raw}',\n];"),
    Place("JavaScript default", LINES, "const value = process.env.{NAME} || '{raw}';"),
    Place("C", LINES, "#define {NAME} {json}"),
    Place("wrapped by a formatter", LINES, "{NAME} = (\n    {json}\n)"),
    Place("Terraform", LINES, 'variable "{name}" {{\n  default = {json}\n}}'),
    Place("Terraform plan", LINES, '      ~ {name} = "" -> {json}'),
    Place("plist", LINES, "<key>{NAME}</key>\n<string>{xml}</string>"),
    Place("Android resources", LINES, '<string name="{name}">{xml}</string>'),
    Place("HTML", LINES, lambda name, raw, **_: f'<div data-props="{escape(json.dumps({name: raw}))}">'),
    Place("folded YAML", LINES, "{name}: >-\n  {raw}\nport: 80"),
    Place("CloudFormation", LINES, '[{{"ParameterKey": "{camel}", "ParameterValue": {json}}}]'),
    Place("notebook", LINES, lambda NAME, raw, **_: json.dumps({"source": [f'os.environ["{NAME}"] = "{raw}"\n']})),
    Place("CI log", LINES, "2025-03-01T10:00:00.000Z env:\n2025-03-01T10:00:00.001Z   {NAME}: {raw}"),
    Place("diff of a pair", LINES, "+        - name: {NAME}\n+          value: {json}"),
    Place("failed assertion", TOKENS, "E       AssertionError: assert '{raw}' == 'test'"),
    Place("asked about", KEYS, "why does my key {raw} give a 403?", "said"),
    Place("user and password", PASSWORDS, "Staging login\nuser: ada\npass: {raw}", "said"),
    Place("key on one line", BLOCKS, lambda NAME, raw, **_: f"{NAME}={' '.join(raw.split())}"),
    Place("key in code", BLOCKS, lambda raw, **_: " +\n".join(json.dumps(f"{line}\n") for line in raw.split("\n"))),
    Place("removed key", BLOCKS, lambda raw, **_: prefixed("-", raw)),
    Place("key in a comment, cut", BLOCKS, _commented),
    Place("numbered tail", BLOCKS, lambda raw, **_: prefixed("{:5}→", "\n".join(raw.split("\n")[1:]))),
    Place("key in JSON, cut", BLOCKS, lambda raw, **_: nested(textwrap.indent(raw, "  ")[:-40], 1)[:-4]),
]

SPECIAL = [
    (
        Kind("Password in base64", "PASSWORD", lambda random: whole(encoded(filled("{a14}", random).text)), "key"),
        Place("Kubernetes secret", ("key",), "kind: Secret\ndata:\n  db-password: {raw}"),
    ),
    (
        Kind("Teams webhook", "WEBHOOK", "{h32}", "key"),
        Place("webhook URL", ("key",), "https://shop.webhook.office.com/webhookb2/1@2/IncomingWebhook/{raw}/3"),
    ),
    (
        Kind("RPC key", "RPC_URL", "{u32}", "key"),
        Place("key in a path", ("key",), "RPC_URL=https://eth-mainnet.g.alchemy.com/v2/{raw}"),
    ),
]
