"""Samples are assembled here, so that no scanner takes this file for a leak."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.redaction.cleaning import clean, clean_captured
from afterword.redaction.rules.names import names_password
from afterword.redaction.rules.positions import RULES

MIX = "Zq7fK2mW9xLp4RtB" * 6
HEX = "9f86d081884c7d65" * 5
UPPER = "Q7F2M9XL4RTB8KZW" * 4
PASSWORD = "Zq7fake91"
TOKENS = [
    *(prefix + MIX[:48] for prefix in (
        "sk-ant-api03-", "sk-proj-", "sk-", "ATATT", "dckr_pat_", "dp.st.", "fo1_", "ghp_", "github_pat_", "glpat-",
        "AIza", "ya29.", "GOCSPX-", "glsa_", "gsk_", "hf_", "lin_api_", "ntn_", "npm_", "pplx-", "pscale_tkn_", "r8_",
        "pypi-AgE", "sntrys_", "xoxb-1234-", "sk_live_", "whsec_", "sb_secret_", "tskey-auth-", "hvs.", "xai-",
        "123456789:AA", "vercel_blob_rw_", "llx-", "rpa_",
    )),
    "AGE-SECRET-KEY-1" + UPPER[:58], "AKIA" + UPPER[:16], "dapi" + HEX[:32], "dop_v1_" + HEX[:64], "PMAK-" + HEX[:59],
    "pul-" + HEX[:40], "rubygems_" + HEX[:48], "shpat_" + HEX[:32], "aw_" + HEX[:48], f"SG.{MIX[:22]}.{MIX[:43]}",
    f"eyJ{MIX[:20]}.eyJ{MIX[:30]}.{MIX[:43]}", "IQoJb3JpZ2lu" + MIX, f"{MIX[:52]}JQQJ99{MIX[:26]}", "cfut_" + MIX[:48],
    f"MT{MIX[:24]}.G{MIX[:5]}.{MIX[:38]}", "1//0" + MIX, "lsv2_pt_" + HEX[:43], HEX[:32] + "-us12", "key-" + HEX[:32],
    "NRAK-" + UPPER[:27], f"re_{MIX[:8]}_{MIX[:24]}", "EAAA" + MIX[:60], f"{MIX[:14]}.atlasv1.{MIX[:67]}",
    f"{MIX[:76]}+ASt{MIX[:6]}==", f"{MIX[:3]}8Q~{MIX[:34]}", "figd_" + MIX[:40],
    "ctx7sk-550e8400-e29b-41d4-a716-446655440000", "signkey-prod-" + HEX[:64], f"APP_USR-1234-5678-{HEX[:32]}-9012",
    base64.b64encode(f"-----BEGIN EC PRIVATE KEY-----\n{MIX}".encode()).decode(),
]  # fmt: skip
KEY_BODY = f"{MIX[:64]}\n{MIX[1:65]}\n"
IN_PLACE = [
    ("-----BEGIN RSA PRIVATE KEY-----\n{}-----END RSA PRIVATE KEY-----", KEY_BODY),
    ("-----BEGIN OPENSSH PRIVATE KEY-----\n{}", KEY_BODY),
    ("{}-----END PRIVATE KEY-----", KEY_BODY),
    ("postgres://app:{}@db/x", PASSWORD),
    ("redis://:{}@cache:6379", PASSWORD),
    ("amqp://app:{}@queue", "p@ss:w0rd"),
    ("https://{}@git.example/a/b", HEX[:40]),
    ("https://hooks.slack.com/services/{}", f"T0AAA/B0BBB/{MIX[:24]}"),
    ("https://files.example/a?X-Amz-Signature={}&b=1", HEX[:64]),
    ("https://api.example/a?page=2&access_token={}&b=1", MIX[:20]),
    ("https://api.example/a?token=none&api_key={}", MIX[:20]),
    ("Authorization: Basic {}", "YXBwOlpxN2Zha2U5MQ=="),
    ("curl -H 'X-Auth: Bearer {}'", MIX[:30]),
    ('{{"auths": {{"a": {{"auth": "{}"}}}}}}', "YXBwOlpxN2Zha2U5MQ=="),
    ("Cookie: sid={}", MIX[:26]),
    ("curl -u app:{} https://a.example", PASSWORD),
    ("mysql -u root -p{} shop", PASSWORD),
    ("sshpass -p {} ssh a", PASSWORD),
    ("CREATE USER app WITH PASSWORD '{}';", "swordfish"),
    ("CREATE USER app IDENTIFIED BY '{}';", PASSWORD),
    ("machine a.example login app password {}", PASSWORD),
    ("<password>{}</password>", PASSWORD),
    ("deploy --api-key {} --fast", MIX[:20]),
    ("DB_PASSWORD={}", "swordfish"),
    ("export AWS_SECRET_ACCESS_KEY={}", f"{MIX[:20]}/{MIX[:19]}"),
    ("MAPS_KEY={}", MIX[:24]),
    ("      POSTGRES_PASSWORD: {}", "swordfish"),
    ("+  password: {}", PASSWORD),
    ('password = "{}"', "correct horse 4 battery"),
    ('{{"client_secret": "{}"}}', MIX[:24]),
    ("Server=db;User Id=app;Password={};Encrypt=true", PASSWORD),
    ('const apiKey: string = "{}"', MIX[:20]),
    ('const API_KEY: &str = "{}";', MIX[:20]),
    ("DB_PASSWORD_PROD={}", PASSWORD),
    ("API_KEY_2={}", MIX[:20]),
    ("DB_PASSWORD={}", "Zq7(fake91!"),
    ("- name: DB_PASSWORD\n  value: {}", PASSWORD),
    ("app:{}@tcp(db:3306)/shop", PASSWORD),
    ("aws configure set aws_secret_access_key {}", MIX[:40]),
    ("define('DB_PASSWORD', '{}');", PASSWORD),
    ('req.Header.Set("X-Api-Key", "{}")', MIX[:20]),
    ("Uid=app;Pwd={};Port=1", PASSWORD),
    ("redis-cli -h db -a {} ping", PASSWORD),
    ("ALTER USER app PASSWORD '{}'", PASSWORD),
    ("postgres://app:{}@db/x", "Zq7/fake91"),
    ('password: "{}"', "correct horse battery staple"),
    ("the password is {} for now", PASSWORD),
    ("the password is {} for now", "amber-dune-gecko-mango"),
    ("https://eth.g.alchemy.com/v2/{}", MIX[:32]),
    ("ENV DB_PASSWORD {}", PASSWORD),
    ("gh secret set DEPLOY_TOKEN --body {}", PASSWORD),
    ('{{"name": "DB_PASSWORD", "value": "{}"}}', PASSWORD),
    ('<add key="DbPassword" value="{}" />', PASSWORD),
    ("<smtpPassword>{}</smtpPassword>", PASSWORD),
    ("- **DB_PASSWORD**: `{}`", PASSWORD),
    ('{{"api_key": "{}\n[output truncated]', MIX[:14]),
    ("\\u001b[36mDB_PASSWORD\\u001b[0m=\\u001b[32m{}", PASSWORD),
    ("curl -u app:'{}' https://a.example && curl -u app:other4444 https://b.example", PASSWORD),
    ("echo {} | docker login --password-stdin", PASSWORD),
    ("openssl rsa -passin pass:{}", "swordfish"),
    ("user: app\npass: {}", PASSWORD),
    ("sqlcmd -S db -U sa -P {}", PASSWORD),
    ("ldapsearch -x -D cn=admin -w {} -b dc=example", PASSWORD),
    ("requirepass {}", PASSWORD),
    ('requests.get(url, auth=("app", "{}"))', PASSWORD),
    ('db_password: SecretStr = SecretStr("{}")', PASSWORD),
    ('{{"db_password": {{"sensitive": true, "type": "string", "value": "{}"}}}}', PASSWORD),
    ("await page.getByLabel('Password').fill('{}');", PASSWORD),
    ('{{"name": "Password", "type": "textbox", "ref": "e15", "value": "{}"}}', PASSWORD),
    ("db_password\n  Extra inputs are not permitted [type=extra_forbidden, input_value='{}']", PASSWORD),
    ("pulumi config set --secret dbPassword {}", PASSWORD),
    ("- **Password:** {}", "Juniper.Nectar.Fjord8"),
    ("| `ORACLE_PWD` | `{}` |", "Emb3r#4471"),
    ("requirepass {}", "KsTztcMgsfbG"),
    ("gh secret set DEPLOY --repo acme/shop --body {}", "swordfish"),
    ("az keyvault secret set --vault-name shop --name db --value '{}'", PASSWORD),
    ("In .env, `DB_PASSWORD` is set to `{}`.", PASSWORD),
    ("MAPS_KEY was set to {} there", HEX[:32]),
    ("here is the API key: {}", "550e8400-e29b-41d4-a716-446655440000"),
    ("> Authorization: Bearer {}", "7f$k^2!mw9#xlp4rt"),
    ('browser_type {{"element": "Password field", "ref": "e3", "text": "{}"}}', "swordfish"),
    ('fill {{"selector": "#password", "value": "{}"}}', PASSWORD),
    ("Your new API key (it will not be shown again):\n\n    {}", HEX[:32]),
    ("try 271|{}", MIX[:40] + HEX[:8]),
    ("try sha256~{}", MIX[:43]),
    ("AUTH_SALT={}", MIX[:40]),
    ("GET /map?key={}&zoom=3", f"{MIX[:24]}%2F{MIX[24:48]}"),
    ("try acme_live_{}", MIX[:32]),
    ("try sk-lf-{}", "550e8400-e29b-41d4-a716-446655440000"),
    ("try sdk-{}", "550e8400-e29b-41d4-a716-446655440000"),
    ("SECRET_KEY={}", "$(7f&k=2!mw9xlp4rt"),
    ("API_TOKEN = (\n    '{}'\n)", HEX[:32]),
    ("storageKey: {}", HEX[:32]),
    ("Your new API key (shown only once):\n\n    {}", MIX[:32]),
    ("+-----BEGIN PRIVATE KEY-----\n+{}", KEY_BODY.replace("\n", "\n+", 1)),
    ("Cookie: connect.sid={}; theme=dark", f"s%3A{MIX[:24]}.{MIX[5:30]}"),
    ("curl -s -b 'app.auth={}' https://a.example", MIX[:24]),
    ("document has PHPSESSID={} now", HEX[:26]),
    ("a.example\tFALSE\t/\tTRUE\t0\tapp\t{}", MIX[:24]),
    ("ana:{}", f"$2b$12${MIX[:53]}"),
    ("db.example:5432:shop:app:{}", "swordfish"),
    ("htpasswd -bc users ana {}", "swordfish"),
    ("rabbitmqctl add_user app {}", "swordfish"),
    ("docker login -u ana -p {} registry.example", "swordfish"),
    ("mongosh -u app -p {}", "swordfish"),
    ("unzip -P {} a.zip", "swordfish"),
    ("7z x -p{} a.7z", "swordfish"),
    ("ssh-keygen -t ed25519 -N {}", "swordfish"),
    ("snmpwalk -v2c -c {} switch", "swordfish"),
    ("openssl enc -d -k {} -in a", "swordfish"),
    ("xfreerdp /u:ana /p:{} /v:desk", "swordfish"),
    ("mysqladmin -u root password {}", "swordfish"),
    ("anytool sync -p {}", "Lantern2031"),
    ("smbclient //nas/a -U ana%{}", "Lantern2031"),
    ("sqlplus app/{}@orcl", "swordfish"),
    ("ACL SETUSER app on >{} ~*", "swordfish"),
    ("the app password from Google: {}", "qzvk xbtr mwpl hjdn"),
    ("mnemonic: {}", "otter canyon velvet amber pigeon walnut marble tulip falcon meadow copper saddle"),
    ("Recovery codes:\n{}", "4f7a1-9c2e8\n7b3d0-1e6f5"),
    ("db:\n  password: {}", "swordfish"),
    ("{{'pwd': '{}'}}", "swordfish"),
    ("Uid=app;Pwd={{{}}};Port=1", "Zq7;fake91"),
    ("sftp://a.example?password=RAW({})", "Zq7+fake91"),
    ("WIFI:T:WPA;S:home;P:{};;", "swordfish"),
    ("my PIN is {}", "830417"),
    ("uint8_t key[16] = {{{}}};", ", ".join(f"0x{n * 89 % 251:02x}" for n in range(1, 17))),
    ("[{}]", ",".join(str(n * 89 % 251) for n in range(1, 65))),
    ('<string name="maps_secret" translatable="false">{}</string>', HEX[:32]),
    ("java -Dstore.password={} -jar a.jar", "velvetOtterCanyon"),
    ('dotnet user-secrets set Jwt:Key "{}"', "otters sign every ticket"),
    ("define('AUTH_SALT', '{}');", f"{MIX[:30]} |;{MIX[:31]}"),
    ("my sudo pw is {}", "hunter22"),
    ("my sudo password is {}.", "swordfish"),
    ("log in as ana / {} and look", "lantern7"),
    ("sign in with {} please", "Lantern2031"),
    ("{} is the password for staging", "Lantern2031"),
    ('the passphrase of my key is "{}"', "otters climb very slowly"),
    ("das Passwort für den Server lautet {}", "laterne7"),
    ("la contraseña de la base es {}", "Farol2031"),
    ("пароль от базы {}", "Fonarik2031"),
    ("数据库密码是{}，试一下", "denglong88"),
    ("パスワードは「{}」です", "chochin88"),
    ("the key for the weather service, should you need it, is {}", HEX[:32]),
    ("echo {} | sudo -S apt update", "swordfish"),
    ("echo 'ana:{}' | chpasswd", "swordfish"),
    ("sudo -S true <<< {}", "swordfish"),
    ("printf %s '{}' > secrets/db_password", "otters climb very slowly"),
    ('jwt.sign({{ id: user.id }}, "{}", options)', "keyboard cat"),
    ("hmac.new(b'{}', body, sha256)", "swordfish"),
    ('DriverManager.getConnection(url, "app", "{}")', "swordfish"),
    ('new AcmeClient(region, "{}")', HEX[:32]),
    ('send "{}\\r"', "Lantern2031"),
    ("| User | Password |\n|---|---|\n| ana | first1 |\n| bo | `{}` |", "swordfish"),
    (" id | email | password\n----+-------+---------\n  1 | a@b.c | {}\n(1 row)", "swordfish"),
    ("name,password,role\nana,{},admin", "swordfish"),
    ("NAME   API KEY            STATE\nci     {}   active", MIX[:16]),
    ("INSERT INTO users (name, password) VALUES ('a', 'first1'), ('b', '{}');", "swordfish"),
    ("ana@desk:~$ printenv DB_PASSWORD\n{}\nana@desk:~$ ls", "swordfish"),
    ("rtmp://live.example/app/{}", MIX[:20]),
    ("https://a.example/api/run?code={}", MIX[:40]),
    ("    7→{}\n    8→AB==\n    9→-----END PRIVATE KEY-----", MIX[:64]),
]
PIECES = [
    "token",
    "DB_PASSWORD",
    "key",
    "value",
    "=",
    ": ",
    " ",
    "\n",
    '"',
    "\\n",
    "://a:",
    "@b",
    PASSWORD,
    HEX[:32],
    MIX,
]
ORDINARY = [
    "task-runner-configuration",
    "risk-assessment-for-the-new-checkout-flow",
    "commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
    "550e8400-e29b-41d4-a716-446655440000",
    "password = request.form['password']",
    "token = get_token(user)",
    "def login(password: str, token: Optional[str] = None):",
    "api_key = settings.api_key",
    "max_tokens: 4096",
    "token: 12345",
    "API_KEY=${API_KEY}",
    "API_KEY=<your key>",
    "TOKEN=$(cat file)",
    "secret: ${{ secrets.DEPLOY }}",
    "if password == other:",
    "Invalid token: expired",
    "SyntaxError: Unexpected token: '}'",
    "https://example.com:8080/a@b",
    "git@example.com:owner/name.git",
    "postgres://app:${DB_PASSWORD}@db/x",
    "mkdir -p mysql/data",
    "PWD=/home/dev/project",
    "The password is required.",
    "test auth::token::expiry_is_checked ... FAILED",
    "tests/test_auth.py::TestPassword::test_reset",
    "Token::Ident(name)",
    "password: Option<String>,",
    "token = lexer->next_token;",
    '"jsonwebtoken": "^9.0.2-beta"',
    'password: "Enter your password"',
    'fields = ["password", "username"]',
    "PASSWORD_MIN_LENGTH=1024 TOKEN_URL=https://a.example/token",
    "API_KEY=os.getenv('API_KEY')",
    "http://localhost:3000/@scope/name@2",
    "SLACK_TOKEN=xoxb-xxx",
    f"cache hit for key: setup-linux-x86_64-{HEX[:64]}",
    f"Fix the token refresh in {HEX[:40]}",
    f"Rotate the token\n{HEX[:40]} Add a test",
    f'{{"input_tokens": 3, "key": "a", "id": "{MIX[:28]}"}}',
    f"public_key = {MIX[:44]}",
    f"Add this key: ssh-ed25519 AAAA{MIX[:64]}",
    f"[redacted token] {HEX[:40]}",
    "Tests pass: 1234",
    "gh secret set DB_PASSWORD --repo acme/shop < file",
    'gh secret set DB_PASSWORD --body "$DB_PASSWORD"',
    "The token is set to expire after an hour",
    "Authorization: Bearer $TOKEN2",
    "API key: missing",
    f"pk_live_{MIX[:32]}",
    f"orders-api-{HEX[:40]}",
    "api_getUserProfileByAccountIdentifier",
    "Set requirepass in redis.conf",
    'login("admin", "password")',
    "ldapsearch -x -W -b dc=example",
    "salt = os.urandom(16)",
    "await page.getByLabel('Password').fill(user.password);",
    "db_password\n  Field required [type=missing, input_value={}, input_type=dict]",
    "password = Settings.Database.Password",
    f"Rotated the key in commit:\n  {HEX[:40]}",
    "| token | 2024-01-15T10:00:00Z |",
    "pod/secret-sync-7d9f8b6c5d-x2k4q Running",
    f"uses: actions/create-app-token@{HEX[:40]}",
    "ops_k8s_v2_eu1_prod3",
    "Hash the password (argon2id) first",
    "credentials = base64.b64encode(pair)",
    "ed25519.Ed25519PrivateKey,\n    x448.X448PrivateKey,",
    'print("\\x1b[32mtoken\\x1b[0m")',
    "API_KEY=test-key-123 TOKEN=fake npm test",
    "The password is incorrect.",
    "The password is stored as argon2id, and the token is signed with HS256.",
    "Reset the password for deploy2024 on db-prod-01",
    "Now pass `handleRemediation` to the modal",
    "Log in with OAuth2 or with single-sign-on",
    "password: string",
    "connect(user=user, password=userPassword)",
    'jwt.sign(payload, process.env.JWT_SECRET, { expiresIn: "15m" })',
    'jwt.decode(token, key, algorithms=["HS256"])',
    "mkdir -p Reports2024",
    "echo done | tee token.log",
    "| Field | Password |\n|---|---|\n| login | required |",
    "| Secret | Use |\n|---|---|\n| NPM_TOKEN | publishing |",
    f"https://docs.example/document/d/{MIX[:44]}/edit",
    'Println("new token:", signed[:40], "...")',
    "fetchToken: (scope?: string) => load(scope),",
    "Bad token: JWT/JWS/claim errors",
    "`Set-Cookie: session=...` should have `HttpOnly`",
    "Authorization: Bearer test-token",
    '"license": "BSD-3-Clause"',
    "def build(self, password: bytes) -> OtterWalrusBuilder:",
    'claude -p "Which of the 3 otters swims fastest?"',
    "    11\t    pass\n    12\t    table.clear(rows=True)",
    "Add support for `<private>` tags",
    "Remove the <afterword-memory> wrapper and keep the rest",
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("place", ["{}", "found {} here", "X='{}'", '{{"log": "line\\n{}\\n"}}', "\x1b[32m{}\x1b[0m"])
def test_a_token_goes_wherever_it_stands(token, place):
    cleaned = clean(place.format(token))

    assert "[redacted " in cleaned
    assert not any(token[start : start + 8] in cleaned for start in range(len(token) - 8))


@pytest.mark.parametrize(("place", "secret"), IN_PLACE)
def test_a_secret_known_by_its_place_goes(place, secret):
    text = place.format(secret)
    for form in (text, f"東京 before\n{text}\nafter", json.dumps({"output": text})):
        cleaned = clean(form)
        assert not any(secret[start : start + 6] in cleaned for start in range(len(secret) - 5)), cleaned
        assert clean(cleaned) == cleaned


def test_every_rule_has_a_sample():
    import re2

    samples = [*TOKENS, *(place.format(secret) for place, secret in IN_PLACE)]

    assert [rule.pattern for rule in RULES if not any(re2.search(rule.pattern, sample) for sample in samples)] == []


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_untouched(text):
    assert clean_captured(text) == text


def test_the_rest_of_the_line_stays():
    assert clean(f"postgres://app:{PASSWORD}@db/x?ssl=1") == "postgres://app:[redacted password]@db/x?ssl=1"


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("a <private>b\nc</private> d", "a [private] d"),
        ("a <PRIVATE>b <private>c</private> d</private> e", "a [private] e"),
        ("a <private>never closed", "a [private]"),
        ("a </private> b", "a </private> b"),
    ],
)
def test_private_text(text, cleaned):
    assert clean(text) == cleaned


@pytest.mark.parametrize(
    "piece",
    [
        "key_token.",
        "token=",
        "token=$(",
        "password=a&",
        "token=,a=",
        "<private>",
        "://a:",
        "A" * 999 + " ",
        "curl ",
        "eyJ",
        "pw",
        "<<< ",
        "a,password\n",
        f"-----BEGIN PRIVATE KEY-----\n{MIX[:20]}\n",
        "\x1b[",
    ],
)
def test_repetitive_input_does_not_hide_a_secret_before_it(piece):
    assert clean_captured(f"{TOKENS[0]} " + piece * (50_000 // len(piece))).startswith("[redacted anthropic-key] ")


@given(st.lists(st.sampled_from([*TOKENS[:3], *PIECES]), max_size=12).map("".join))
def test_redacting_again_changes_nothing(text):
    assert clean(once := clean(text)) == once


@given(st.text(st.characters()))
def test_any_text_can_be_stored_afterwards(text):
    cleaned = clean_captured(text + "\ud83d")

    assert cleaned.encode().decode() == cleaned
    assert "\0" not in cleaned


@pytest.mark.parametrize(("name", "is_password"), [("smtppw", True), ("VPNPWD", True), ("pwm_duty", False)])
def test_a_short_word_that_ends_in_pw_names_a_password(name, is_password):
    assert names_password(name) == is_password
