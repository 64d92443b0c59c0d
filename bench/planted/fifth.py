"""Kinds and places written without sight of the rules or the other sets. The rules are not tuned on them."""

import json

from .made_up import UUID, WORDS, Kind, block, jwt, whole
from .places import BLOCKS, KEYS, LINES, PASSWORDS, TOKENS, Place, nested, prefixed


def passphrase(random):
    return whole("-".join(random.sample(WORDS, 4)))


def chosen_password(random):
    return whole(f"{random.choice(WORDS).title()}{random.choice(WORDS).title()}{random.randrange(10, 100)}!")


KINDS = [
    Kind("GitHub classic token", "GITHUB_TOKEN", "ghp_{a36}"),
    Kind("GitHub fine-grained token", "GH_PAT", "github_pat_11{U20}_{a59}"),
    Kind("GitHub CLI token", "GH_TOKEN", "gho_{a36}"),
    Kind("GitLab personal token", "GITLAB_TOKEN", "glpat-{u20}"),
    Kind("OpenAI project key", "OPENAI_API_KEY", "sk-proj-{u74}T3BlbkFJ{u74}"),
    Kind("Anthropic key", "ANTHROPIC_API_KEY", "sk-ant-api03-{u93}AA"),
    Kind("OpenRouter key", "OPENROUTER_API_KEY", "sk-or-v1-{h64}"),
    Kind("Groq key", "GROQ_API_KEY", "gsk_{a20}WGdyb3FY{a24}"),
    Kind("Google API key", "GEMINI_API_KEY", "AIzaSy{u33}"),
    Kind("Google OAuth client secret", "GOOGLE_CLIENT_SECRET", "GOCSPX-{u28}"),
    Kind("Google access token", "GCLOUD_ACCESS_TOKEN", "ya29.a0{u210}"),
    Kind("Hugging Face token", "HF_TOKEN", "hf_{a34}"),
    Kind("Stripe secret key", "STRIPE_SECRET_KEY", "sk_live_51{~a14}{a83}"),
    Kind("Stripe webhook secret", "STRIPE_WEBHOOK_SECRET", "whsec_{a32}"),
    Kind("Slack bot token", "SLACK_BOT_TOKEN", "xoxb-{~d13}-{~d13}-{a24}"),
    Kind("Telegram bot token", "TELEGRAM_BOT_TOKEN", "{~d10}:AA{u33}"),
    Kind("Discord bot token", "DISCORD_TOKEN", "MT{~a24}.G{~u5}.{u38}"),
    Kind("npm token", "NPM_TOKEN", "npm_{a36}"),
    Kind("PyPI token", "UV_PUBLISH_TOKEN", "pypi-AgEIcHlwaS5vcmcCJ{u156}"),
    Kind("Docker Hub token", "DOCKERHUB_TOKEN", "dckr_pat_{u27}"),
    Kind("SendGrid key", "SENDGRID_API_KEY", "SG.{u22}.{u43}"),
    Kind("Resend key", "RESEND_API_KEY", "re_{a8}_{a24}"),
    Kind("Supabase service JWT", "SUPABASE_SERVICE_ROLE_KEY", jwt),
    Kind("Vault token", "VAULT_TOKEN", "hvs.CAES{u87}"),
    Kind("AWS secret access key", "AWS_SECRET_ACCESS_KEY", "{b40}", "key"),
    Kind("AWS session token", "AWS_SESSION_TOKEN", "IQoJb3JpZ2luX2Vj{b691}=", "key"),
    Kind("Azure storage key", "AZURE_STORAGE_KEY", "{b76}+ASt{b6}==", "key"),
    Kind("Cloudflare token", "CLOUDFLARE_API_TOKEN", "{u40}", "key"),
    Kind("Vercel token", "VERCEL_TOKEN", "{a24}", "key"),
    Kind("Twilio auth token", "TWILIO_AUTH_TOKEN", "{h32}", "key"),
    Kind("Datadog key", "DD_API_KEY", "{h32}", "key"),
    Kind("Postmark server token", "POSTMARK_SERVER_TOKEN", UUID, "key"),
    Kind("JWT signing secret", "JWT_SECRET", "{h64}", "key"),
    Kind("NextAuth secret", "NEXTAUTH_SECRET", "{b43}=", "key"),
    Kind("Django secret key", "SECRET_KEY", "{j50}", "key"),
    Kind("Generated database password", "DB_PASSWORD", "{a24}", "password"),
    Kind("Password with symbols", "POSTGRES_PASSWORD", "{p18}", "password"),
    Kind("Chosen password", "ADMIN_PASSWORD", chosen_password, "password"),
    Kind("Passphrase of words", "REDIS_PASSWORD", passphrase, "password"),
    Kind("Mail app password", "SMTP_PASS", "{w16}", "password"),
    Kind(
        "OpenSSH private key",
        "SSH_PRIVATE_KEY",
        block("OPENSSH PRIVATE KEY", "b3BlbnNzaC1rZXktdjEAAAAA", 336, width=70),
        "block",
    ),
    Kind("PKCS #8 private key", "TLS_PRIVATE_KEY", block("PRIVATE KEY", "MIIEvQIBADANBgkq", 1624), "block"),
    Kind("RSA private key", "GITHUB_APP_PRIVATE_KEY", block("RSA PRIVATE KEY", "MIIEowIBAAKCAQEA", 1588), "block"),
]

PLACES = [
    Place("printenv", LINES, "SHELL=/bin/zsh\nLANG=en_US.UTF-8\n{NAME}={raw}\nPWD=/home/mira/shop\nSHLVL=1\n"),
    Place(
        "numbered .env.local",
        LINES,
        lambda NAME, raw, **_: prefixed("{:>6}\t", f'# Local overrides\nPORT=3000\n{NAME}="{raw}"\nLOG_LEVEL=debug'),
    ),
    Place(
        "grep over a project",
        LINES,
        "./.env.example:7:{NAME}=\n./.env:7:{NAME}={raw}\n./src/config.ts:12:  {camel}: process.env.{NAME},\n",
    ),
    Place(
        "diff of a compose file",
        LINES,
        "--- a/compose.yaml\n+++ b/compose.yaml\n@@ -9,4 +9,4 @@ services:\n     environment:\n"
        "       - NODE_ENV=production\n-      - {NAME}={raw}\n+      - {NAME}=${{{NAME}}}\n     ports:\n",
    ),
    Place(
        "docker inspect",
        LINES,
        lambda NAME, raw, **_: json.dumps(
            [{"Name": "/shop-api-1", "Config": {"Env": ["PORT=8080", f"{NAME}={raw}"], "Cmd": ["npm", "start"]}}],
            indent=4,
        ),
    ),
    Place(
        "deployment as YAML",
        LINES,
        "      containers:\n      - env:\n        - name: LOG_LEVEL\n          value: info\n"
        "        - name: {NAME}\n          value: {json}\n        image: registry.example.com/api:1.14.2\n",
    ),
    Place(
        "heroku config",
        LINES,
        "=== shop-staging Config Vars\n\nLANG:            en_US.UTF-8\n{NAME}:   {raw}\nWEB_CONCURRENCY: 2\n",
    ),
    Place(
        "JSON in a response body",
        LINES,
        lambda camel, raw, **_: nested({"id": 412, "settings": {"region": "eu-west-1", camel: raw}}, 1),
    ),
    Place(
        "Spring properties",
        LINES,
        "server.port=8080\nspring.profiles.active=staging\napp.{dotted}={raw}\nlogging.level.root=INFO\n",
    ),
    Place("terraform.tfvars", LINES, 'region        = "us-east-2"\ninstance_type = "t3.small"\n{name} = {json}\n'),
    Place(
        "Python default",
        LINES,
        'import os\n\nDEBUG = False\n{NAME} = os.getenv("{NAME}", {json})\nTIMEOUT = 30\n',
    ),
    Place(
        "Go struct literal",
        LINES,
        '\tcfg := config{{\n\t\taddr: ":8080",\n\t\t{camel}: {json},\n\t\ttimeout: 10 * time.Second,\n\t}}\n',
    ),
    Place(
        "Java constant",
        LINES,
        "public final class SyncJob {{\n    private static final String {NAME} = {json};\n"
        "    private static final int RETRIES = 3;\n",
    ),
    Place(
        "pytest failure",
        LINES,
        "settings = Settings(env='dev', {name}='{raw}', workers=4)\n\n    def test_defaults(settings):\n"
        ">       assert settings.workers == 2\nE       assert 4 == 2\n",
    ),
    Place("shell trace", LINES, "+ cd /srv/shop\n+ export {NAME}={shell}\n+ ./bin/migrate\nNothing to migrate.\n"),
    Place(
        "curl -v",
        KEYS,
        "> GET /v1/account HTTP/2\n> Host: api.example.com\n> User-Agent: curl/8.7.1\n"
        "> Authorization: Bearer {raw}\n>\n< HTTP/2 403\n< content-type: application/json\n",
    ),
    Place(
        "axios error",
        KEYS,
        "AxiosError: Request failed with status code 429\n  config: {{\n    headers: Object [AxiosHeaders] {{\n"
        "      Accept: 'application/json, text/plain, */*',\n      'x-api-key': '{raw}',\n"
        "      'User-Agent': 'axios/1.7.7'\n    }},\n    method: 'get',\n",
    ),
    Place(
        "URL in an HTTP error",
        KEYS,
        "requests.exceptions.HTTPError: 400 Client Error: Bad Request for url: "
        "https://api.example.com/v2/search?q=boots&api_key={url}&limit=20\n",
    ),
    Place(
        "git remote -v",
        TOKENS,
        "origin\thttps://mira:{url}@git.example.com/acme/shop.git (fetch)\n"
        "origin\thttps://mira:{url}@git.example.com/acme/shop.git (push)\n",
    ),
    Place("echoed variable", TOKENS, "{raw}\n"),
    Place(
        "database URL in a log",
        PASSWORDS,
        "2025-03-11 09:14:02,118 INFO [app.db] connecting to postgresql+asyncpg://shop:{url}@db.internal:5432/shop\n"
        "2025-03-11 09:14:07,120 ERROR [app.db] connection timed out\n",
    ),
    Place(
        "appsettings.json",
        PASSWORDS,
        '{{\n  "ConnectionStrings": {{\n'
        '    "Default": "Server=sql01,1433;Database=Shop;User Id=sa;Password={raw};Encrypt=True"\n  }}\n}}\n',
    ),
    Place(
        "Maven settings",
        LINES,
        "<server>\n  <id>releases</id>\n  <username>deploy</username>\n  <password>{xml}</password>\n</server>\n",
    ),
    Place("export and run", LINES, "export {NAME}={shell} && npm run dev", "command"),
    Place("docker run", LINES, "docker run --rm -d -p 8080:8080 -e {NAME}={shell} --name api shop:dev", "command"),
    Place("gh secret set", LINES, "gh secret set {NAME} --repo acme/shop --body {shell}", "command"),
    Place("script flag", LINES, "python scripts/backfill.py --since 2025-01-01 --{dashed} {shell} -v", "command"),
    Place("heredoc to .env", LINES, "cat >> .env <<'EOF'\nAPP_ENV=staging\n{NAME}={raw}\nEOF", "command"),
    Place(
        "curl with a header",
        KEYS,
        "curl -sS https://api.example.com/v1/projects \\\n  -H 'Authorization: Bearer {raw}' | jq '.data[].id'",
        "command",
    ),
    Place("mysql client", PASSWORDS, "mysql -h 127.0.0.1 -u shop -p{shell} shop_dev -e 'SHOW TABLES'", "command"),
    Place(
        "SQL role",
        PASSWORDS,
        "psql -U postgres <<'SQL'\nCREATE ROLE reporting WITH LOGIN PASSWORD '{raw}';\nSQL",
        "command",
    ),
    Place(
        "written MCP config",
        KEYS,
        lambda NAME, raw, **_: json.dumps(
            {
                "file_path": "/home/mira/shop/.mcp.json",
                "content": json.dumps({"mcpServers": {"tools": {"command": "npx", "env": {NAME: raw}}}}, indent=2),
            }
        ),
        "arguments",
    ),
    Place(
        "edit of TypeScript",
        LINES,
        lambda NAME, camel, raw, **_: json.dumps(
            {
                "file_path": "/home/mira/shop/src/lib/client.ts",
                "old_string": f"const {camel} = '{raw}';",
                "new_string": f"const {camel} = process.env.{NAME}!;",
            }
        ),
        "arguments",
    ),
    Place(
        "browser form",
        PASSWORDS,
        '{{"element": "Password textbox", "ref": "e14", "text": {json}, "submit": true}}',
        "arguments",
    ),
    Place("token pasted in a prompt", TOKENS, "ok made a new one, try again with {raw} and see if it deploys", "said"),
    Place("key given in a prompt", KEYS, "here's the api key: {raw}\nput it in .env and rerun the sync", "said"),
    Place(
        "login given in a prompt",
        PASSWORDS,
        "You can log in to staging as qa@example.com, the password is {raw} (same for the admin panel).",
        "said",
    ),
    Place(
        "value quoted in a reply",
        LINES,
        "The app reads `.env.local` first, where `{NAME}` is set to `{raw}`. That overrides the value in `.env`.",
        "said",
    ),
    Place("cat of a key file", BLOCKS, "{raw}\n"),
    Place(
        "service account file",
        BLOCKS,
        lambda raw, **_: json.dumps(
            {"type": "service_account", "private_key": raw + "\n", "client_email": "ci@shop.example.com"}, indent=2
        ),
    ),
    Place(
        "key in a diff of Helm values",
        BLOCKS,
        lambda camel, raw, **_: f"@@ -20,2 +20,30 @@\n secrets:\n+  {camel}: |\n{prefixed('+    ', raw)}\n ingress:\n",
    ),
    Place("key pasted in a prompt", BLOCKS, 'I get "invalid format" with this in .env:\n\n{NAME}="{raw}"', "said"),
]

SPECIAL = []
