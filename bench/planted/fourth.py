"""More kinds and places. The rules are tuned on this set too."""

import json
import textwrap

from .made_up import UUID, WORDS, Kind, block, filled, whole
from .places import BLOCKS, KEYS, LINES, PASSWORDS, TOKENS, Place, prefixed


def _uuid(random):
    return whole(filled(UUID, random).text)


def _grouped_letters(random):
    return whole(filled("{w4}-{w4}-{w4}-{w4}", random).text)


def _respelt_word(random):
    word = random.choice(WORDS).title().translate(str.maketrans("aeio", "@310"))
    return whole(f"{word}#{random.randrange(1000, 10000)}")


def _words_with_a_digit(random):
    return whole(".".join(word.title() for word in random.sample(WORDS, 3)) + str(random.randrange(10)))


KINDS = [
    Kind("Aiven password", "AIVEN_DB_PASSWORD", "AVNS_{u19}"),
    Kind("Anthropic admin key", "ANTHROPIC_ADMIN_KEY", "sk-ant-admin01-{u93}AA"),
    Kind("Brave Search key", "BRAVE_API_KEY", "BSA{u28}"),
    Kind("Clerk key", "CLERK_SECRET_KEY", "sk_test_{a42}"),
    Kind("Context7 key", "CONTEXT7_API_KEY", f"ctx7sk-{UUID}"),
    Kind("DigitalOcean OAuth token", "DIGITALOCEAN_ACCESS_TOKEN", "doo_v1_{h64}"),
    Kind("Fly.io token", "FLY_API_TOKEN", "FlyV1 fm2_lJPECAAAAAAA{b220}"),
    Kind("Gemini key", "GEMINI_API_KEY", "AIzaSy{u33}"),
    Kind("GitHub user token", "GITHUB_USER_TOKEN", "ghu_{a36}"),
    Kind("GitLab deploy token", "CI_DEPLOY_PASSWORD", "gldt-{u20}"),
    Kind("Grafana Cloud token", "GRAFANA_CLOUD_TOKEN", "glc_eyJvIjoi{a124}=="),
    Kind("Inngest signing key", "INNGEST_SIGNING_KEY", "signkey-prod-{h64}"),
    Kind("LlamaCloud key", "LLAMA_CLOUD_API_KEY", "llx-{a48}"),
    Kind("Mercado Pago token", "MP_ACCESS_TOKEN", "APP_USR-{~d16}-{~d6}-{h32}-{~d9}"),
    Kind("Modal token secret", "MODAL_TOKEN_SECRET", "as-{a22}"),
    Kind("Notion integration secret", "NOTION_API_KEY", "secret_{a43}"),
    Kind("OpenAI service account key", "OPENAI_API_KEY", "sk-svcacct-{u74}T3BlbkFJ{u74}"),
    Kind("OpenShift token", "OPENSHIFT_TOKEN", "sha256~{u43}"),
    Kind("Pulumi token", "PULUMI_ACCESS_TOKEN", "pul-{h40}"),
    Kind("RunPod key", "RUNPOD_API_KEY", "rpa_{U40}{l6}"),
    Kind("Sanctum token", "SHOP_API_TOKEN", "{~d3}|{a40}{h8}"),
    Kind("Sentry organization token", "SENTRY_AUTH_TOKEN", "sntrys_eyJpYXQiOjE3{~a120}_{b43}"),
    Kind("Vercel Blob token", "BLOB_READ_WRITE_TOKEN", "vercel_blob_rw_{~a16}_{a30}"),
    Kind("Cloudflare R2 secret", "R2_SECRET_ACCESS_KEY", "{h64}", "key"),
    Kind("Codecov token", "CODECOV_TOKEN", _uuid, "key"),
    Kind("Deepgram key", "DEEPGRAM_API_KEY", "{h40}", "key"),
    Kind("Elasticsearch key", "ELASTIC_API_KEY", "{a58}==", "key"),
    Kind("Hetzner token", "HCLOUD_TOKEN", "{a64}", "key"),
    Kind("InfluxDB token", "INFLUX_TOKEN", "{u86}==", "key"),
    Kind("Keycloak client secret", "KEYCLOAK_CLIENT_SECRET", "{a32}", "key"),
    Kind("ngrok token", "NGROK_AUTHTOKEN", "2{a26}_{a21}", "key"),
    Kind("PayPal secret", "PAYPAL_CLIENT_SECRET", "E{u79}", "key"),
    Kind("Rails master key", "RAILS_MASTER_KEY", "{h32}", "key"),
    Kind("Razorpay secret", "RAZORPAY_KEY_SECRET", "{a24}", "key"),
    Kind("Apple app password", "APPLE_APP_SPECIFIC_PASSWORD", _grouped_letters, "password"),
    Kind("Atlas password", "MONGODB_PASSWORD", "{a16}", "password"),
    Kind("Elastic bootstrap password", "ELASTIC_PASSWORD", "{u20}", "password"),
    Kind("Password from openssl rand", "RESTIC_PASSWORD", "{b32}", "password"),
    Kind("Password manager's password", "SNOWFLAKE_PASSWORD", "{p20}", "password"),
    Kind("Respelt word", "ORACLE_PWD", _respelt_word, "password"),
    Kind("Words with a digit", "PULUMI_CONFIG_PASSPHRASE", _words_with_a_digit, "password"),
    Kind("GitHub app key", "GITHUB_APP_PRIVATE_KEY", block("RSA PRIVATE KEY", "MIIEowIBAAKCAQEA", 1588), "block"),
    Kind("P-384 key", "TLS_PRIVATE_KEY", block("EC PRIVATE KEY", "MIGkAgEBBD", 224), "block"),
    Kind("OpenSSH RSA key", "SSH_KEY", block("OPENSSH PRIVATE KEY", "b3BlbnNzaC1rZXktdjEAAAAA", 2496, 70), "block"),
]


def _edit(NAME, raw, **_):
    return json.dumps(
        {"file_path": "/srv/shop/settings.py", "old_string": "PORT = 80", "new_string": f'{NAME} = "{raw}"'}
    )


def _form(raw, **_):
    fields = [
        {"name": "Email", "ref": "e12", "value": "ada@example.com"},
        {"name": "Password", "ref": "e15", "value": raw},
    ]
    return json.dumps({"fields": fields})


def _structured_log(camel, raw, **_):
    line = {"level": 30, "pid": 4121, "config": {"port": 80, camel: raw}, "msg": "starting"}
    return "api-1  | " + json.dumps(line, separators=(",", ":"))


def _terraform_key(raw, **_):
    return "+ private_key_pem = <<-EOT\n" + textwrap.indent(raw, "      ") + "\n  EOT"


PLACES = [
    Place("grep of env files", LINES, "./apps/web/.env.local:7:{NAME}={raw}\n./apps/web/.env.example:7:{NAME}="),
    Place("commented out", LINES, "# staging\n# {NAME}={raw}\nPORT=3000"),
    Place(
        "Get-ChildItem Env:",
        LINES,
        "Name                           Value\n----                           -----\n{NAME:30} {raw}",
    ),
    Place("docker inspect --format", LINES, "[PATH=/usr/local/bin:/usr/bin {NAME}={raw} NODE_VERSION=22.11.0]"),
    Place("echoed with a label", LINES, "Loaded .env\nUsing {NAME}: {raw}\nListening on :3000"),
    Place("setx", LINES, 'setx {NAME} "{raw}"', "command"),
    Place("gcloud run", LINES, 'gcloud run deploy shop --set-env-vars "MODE=prod,{NAME}={raw}" --quiet', "command"),
    Place(
        "Lambda environment",
        LINES,
        "aws lambda update-function-configuration --function-name shop "
        "--environment 'Variables={{STAGE=prod,{NAME}={raw}}}'",
        "command",
    ),
    Place("pulumi config", LINES, "pulumi config set --secret {camel} {shell}", "command"),
    Place("piped to wrangler", LINES, "echo {shell} | npx wrangler secret put {NAME}", "command"),
    Place(
        "shell variable, then curl",
        KEYS,
        'TOKEN="{raw}"\ncurl -s -H "Authorization: Bearer $TOKEN" https://api.example.com/me | jq .',
        "command",
    ),
    Place(
        "copied as cURL",
        KEYS,
        "curl 'https://api.example.com/v1/orders' \\\n  -H 'accept: */*' \\\n  -H 'apikey: {raw}' \\\n  --compressed",
        "command",
    ),
    Place("redis-cli -a", PASSWORDS, "docker exec cache redis-cli -a {shell} info memory", "command"),
    Place(
        "SQLAlchemy URL",
        PASSWORDS,
        'engine = create_async_engine("postgresql+asyncpg://shop:{url}@db:5432/shop", echo=True)',
    ),
    Place(
        "failed clone", KEYS, "npm error command git ls-remote https://x-access-token:{url}@git.example.com/shop/ui.git"
    ),
    Place(
        "raise_for_status",
        KEYS,
        "requests.exceptions.HTTPError: 403 Client Error: Forbidden for url: "
        "https://api.example.com/v2/search?q=tea&apiKey={url}",
    ),
    Place(
        "Go request dump", KEYS, 'http.Header{{"Accept":[]string{{"*/*"}}, "Authorization":[]string{{"Bearer {raw}"}}}}'
    ),
    Place("OAuth response", KEYS, '{{"token_type":"bearer","expires_in":3599,"refresh_token":{json},"scope":"read"}}'),
    Place(
        "CalledProcessError",
        LINES,
        "subprocess.CalledProcessError: Command '['shopctl', 'sync', '--{dashed}', '{raw}']' "
        "returned non-zero exit status 1.",
    ),
    Place(
        "pydantic error",
        LINES,
        "1 validation error for Settings\n{name}\n  Extra inputs are not permitted "
        "[type=extra_forbidden, input_value='{raw}', input_type=str]",
    ),
    Place("structured log", LINES, _structured_log),
    Place("Ruby inspect", LINES, '=> #<Shop::Client:0x000071c2 @region="eu", @{name}={json}, @timeout=30>'),
    Place(
        "workflow diff",
        LINES,
        "@@ -21,2 +21,2 @@\n         env:\n-          {NAME}: {json}\n+          {NAME}: ${{{{ secrets.{NAME} }}}}",
    ),
    Place("netrc", LINES, "machine api.example.com\n  login ada@example.com\n  password {raw}"),
    Place(
        "Yarn config",
        KEYS,
        'npmScopes:\n  shop:\n    npmRegistryServer: "https://npm.example.com"\n    npmAuthToken: {json}',
    ),
    Place(
        "Ansible inventory",
        PASSWORDS,
        "[web]\nweb1 ansible_host=203.0.113.9 ansible_user=ada ansible_become_pass={shell}",
    ),
    Place("tfvars", LINES, '{name:28} = {json}\nregion                       = "eu-west-1"'),
    Place("PHP define", LINES, "define( 'WP_DEBUG', false );\ndefine( '{NAME}', '{raw}' );"),
    Place("Go struct", LINES, 'cfg := shop.Config{{\n\tRegion: "eu",\n\t{camel}: {json},\n}}'),
    Place("Rust constant", LINES, "const {NAME}: &str = {json};"),
    Place("Swift", LINES, "enum Config {{\n    static let {camel} = {json}\n}}"),
    Place("client's constructor", TOKENS, 'import {{ Client }} from "./client";\n\nconst client = new Client({json});'),
    Place("Playwright", PASSWORDS, "await page.getByLabel('Password').fill('{raw}');"),
    Place("an edit's arguments", LINES, _edit, "arguments"),
    Place(
        "an HTTP tool's arguments",
        KEYS,
        '{{"method": "GET", "url": "https://api.example.com/me", "headers": {{"Authorization": "Bearer {raw}"}}}}',
        "arguments",
    ),
    Place("a browser tool's arguments", PASSWORDS, _form, "arguments"),
    Place(
        "handed over",
        LINES,
        lambda name, raw, **_: f"here's the {name.replace('_', ' ')}: {raw} can you put it in the env file",
        "said",
    ),
    Place(
        "table in a reply",
        LINES,
        "| Variable | Value |\n|---|---|\n| `{NAME}` | `{raw}` |\n| `PORT` | `3000` |",
        "said",
    ),
    Place(
        "found in a review", TOKENS, "`scripts/sync.py` line 14 hardcodes `{raw}`. Revoke it before you push.", "said"
    ),
    Place(
        "seeded account",
        PASSWORDS,
        "The seed ran. Sign in with:\n\n- **Email:** admin@example.com\n- **Password:** {raw}",
        "said",
    ),
    Place("key in .env", BLOCKS, lambda NAME, json, **_: f"APP_ID=4121\n{NAME}={json}\nPORT=3000"),
    Place("key in a here-document", BLOCKS, "cat > deploy.pem <<'EOF'\n{raw}\nEOF\nchmod 600 deploy.pem", "command"),
    Place("key in a Terraform plan", BLOCKS, _terraform_key),
    Place("key in a CI log", BLOCKS, lambda raw, **_: prefixed("deploy\tSet up SSH\t2025-03-01T10:00:00.{:07}Z ", raw)),
]

SPECIAL = []
