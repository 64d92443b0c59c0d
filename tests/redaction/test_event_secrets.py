"""Secrets that only the whole event gives away, and those that nothing announces."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.model.event import Action, Kind, RawEvent
from afterword.redaction.cleaning import clean
from afterword.redaction.event_secrets import clean_event, secret_values

from tests.helpers.machine import Rest, stored_bytes

WORD = "swordfish"
MIX = "Zq7fK2mW9xLp4RtBv8NcY3hD"
HEX = "9f86d081884c7d659a2feaa0c55ad015"


def command(line, output=""):
    return RawEvent(kind=Kind.TOOL, tool="Bash", action=Action.COMMAND, subject=line, text=output)


def tool(name, arguments, output=""):
    return RawEvent(kind=Kind.TOOL, tool=name, subject=json.dumps(arguments), text=output)


def edit(path, text):
    return RawEvent(kind=Kind.TOOL, tool="Edit", action=Action.EDIT, files=(path,), text=text)


def prompt(text):
    return RawEvent(kind=Kind.PROMPT, text=text)


def reply(text):
    return RawEvent(kind=Kind.REPLY, text=text)


@pytest.mark.parametrize("secret", [WORD, HEX, "otters climb very slowly", "k]9(z;Q<w"])
@pytest.mark.parametrize(
    "line",
    [
        "echo $DB_PASSWORD",
        'cd api && printf "%s\\n" "${SMTP_PASS}"',
        "printenv API_TOKEN",
        "docker exec db printenv MYSQL_ROOT_PASSWORD",
        "op read op://work/db/field",
        "pass show work/db",
        "terraform output -raw db_password",
        "vault kv get -field=value kv/shop",
        "kubectl get secret db -o jsonpath='{.data.pw}' | base64 -d",
        "aws secretsmanager get-secret-value --secret-id db --query SecretString --output text",
        "aws ssm get-parameter --name /shop/db --with-decryption --output text",
        "gcloud secrets versions access latest --secret=db",
        "az keyvault secret show --name db --query value -o tsv",
        "gh auth token",
        "security find-generic-password -s shop -w",
        "cat /run/secrets/db",
        "cat ~/.config/shop/admin-password.txt",
        "jq -r .clientSecret settings.json",
        "heroku config:get STRIPE_KEY",
        "some-new-tool settings show signing-key",
        "python -c 'import os; print(os.environ[\"DB_PASSWORD\"])'",
    ],
)
def test_the_output_of_a_command_that_asks_for_a_secret_goes(line, secret):
    cleaned = clean_event(command(line, f"{secret}\n"))

    assert (cleaned.subject, cleaned.text) == (line, "[redacted secret]\n")


@pytest.mark.parametrize(
    ("event", "secret"),
    [
        (command("openssl rand -hex 16", HEX), HEX),
        (command('echo "now: $API_TOKEN"', f"now: {HEX}"), HEX),
        (command("kubectl get secret db -o yaml", "data:\n  main: c3dvcmRmaXNo\nkind: Secret"), "c3dvcmRmaXNo"),
        (command(f'K={HEX}; curl -H "Authorization: Token $K" a.example'), HEX),
        (command(f"cat > ~/.backup-password <<'END'\n{WORD}\nEND"), WORD),
        (command(f"mysql -u app -p{WORD}", f"Access denied for app, who gave {WORD}"), WORD),
        (command("./seed --as ana lantern7", "Created ana with password: lantern7"), "lantern7"),
        (command("psql postgres://app:ab%40cd123@db/x", "could not use ab@cd123"), "cd123"),
        (tool("mcp__vault__read_secret", {"name": "db"}, WORD), WORD),
        (tool("mcp__ssh__run", {"command": "echo $DB_PASSWORD"}, WORD), WORD),
        (edit("/shop/secrets/db.txt", WORD), WORD),
        (edit("/shop/db.py", 'link = open_link("db", "app", "purpleOtter42")'), "purpleOtter42"),
        (edit("/shop/maps.js", f"const maps = load('{HEX}')"), HEX),
        (command(f"deploy -t {MIX}"), MIX),
        (prompt("Lantern2031"), "Lantern2031"),
        (prompt("oh, try velvetOtterCanyon"), "velvetOtterCanyon"),
        (prompt(f"here you go {HEX}"), HEX),
        (reply("It was reset to Gr4nite-Otter, as you asked."), "Gr4nite"),
        (reply("I made one: Otter2031!"), "Otter2031"),
        (reply("Save this: Q7fK 2mW9 xLp4 RtBv 8NcY"), "2mW9"),
    ],
)
def test_a_secret_goes_from_every_part_of_its_event(event, secret):
    cleaned = clean_event(event)

    assert secret not in cleaned.subject + cleaned.text


@pytest.mark.parametrize(
    "event",
    [
        command('[ -n "$API_TOKEN" ] && echo set', "set"),
        command("echo $API_TOKEN | wc -c", "41"),
        command("printenv API_TOKEN || echo nothing", "nothing"),
        command("op read op://work/db/field", "error: you are not signed in"),
        command("echo $TOKEN_URL", "https://a.example/token"),
        command("echo $NODE_ENV", "production"),
        command("jq .usage.input_tokens reply.json", "18250"),
        command("ls secrets", "database\nmailer"),
        command("grep -rl password src", "src/login.py\nsrc/users2.py"),
        command("kubectl get secrets", "NAME   TYPE     DATA   AGE\nshop   Opaque   2      41d"),
        command("git commit -qm 'Refresh the token' && git rev-parse HEAD", HEX + HEX[:8]),
        command("docker run -d -e API_KEY=$API_KEY shop", HEX * 2),
        command("md5sum a.zip", f"{HEX}  a.zip"),
        command("pytest tests/test_password.py", "tests/test_password.py::test_reset2 PASSED\n1 passed in 0.31s"),
        command("curl a.example/users", f'{{"id": "{MIX}", "login": "purpleOtter42", "plan": "price_1{MIX}"}}'),
        command("kubectl get pods", "shop-7d9f8b6c5d-x2k4q   1/1   Running"),
        edit("/shop/net.py", "model = Qwen2ForCausalLM(resnet50, Conv2dBlock)\nprecioTotal2 = sumar(a)"),
        edit("/shop/pool.go", "size := Limits.MaxWorkers*2\nok = match(`[A-Za-z0-9!#$%&]+`, otterCount2)"),
        edit("/shop/a.css", "p { padding: 10px 12px 10px 2rem; }"),
        edit("/shop/modes.h", "#define V4L2_DV_MODE_1280X720P30 1\nvoid *ASN1_read_d2i(void);"),
        edit("/shop/a.html", '<p class="text-slate-400 max-w-2xl">&#8212; 50%</p>'),
        edit("/shop/design/tokens.json", '"primary"'),
        RawEvent(kind=Kind.TOOL, tool="Ask", action=Action.QUESTION, subject="Read the token from?", text="Header"),
        prompt("revert 3f9a1c27 and PROJ-1234, then bump to v2.10.1 and use Python3!"),
        prompt("пароль это обязательность, см. выпуск2024года; la contraseña es demasiado pequeñísima"),
        prompt("tolong cek kenapa tombol simpan tidak jalan setelah halaman dimuat ulang kemarin sore ya"),
        prompt(f"look at commit {HEX + HEX[:8]}"),
        prompt("please make sure that this test does run well then stop"),
        reply("I moved it to `useOtterStore2`, on branch fix/otter42-login, with claude-sonnet-4-5-20250929."),
    ],
)
def test_an_event_without_a_secret_is_untouched(event):
    assert clean_event(event) == event


def test_a_common_word_goes_only_where_it_is_the_password():
    cleaned = clean_event(command("docker run -e POSTGRES_PASSWORD=postgres postgres"))

    assert cleaned.subject == "docker run -e POSTGRES_PASSWORD=[redacted secret] postgres"


def test_what_is_saved_on_purpose_may_be_random():
    assert clean(text := f"The shared folder is {MIX}.") == text


def test_only_distinctive_values_are_offered_for_replacing_elsewhere():
    event = command(f"DB_PASSWORD={WORD} PIN_PASSWORD=a1b2 printenv API_TOKEN", HEX)

    assert secret_values(event) == {HEX}
    assert secret_values(prompt("my pw is lantern7, <private>token=Zq7fake91</private>")) == {"lantern7"}


@pytest.mark.contract
def test_a_printed_secret_is_stored_nowhere_by_hook(inside):
    inside.session("one").passes("echo $DB_PASSWORD", WORD)
    inside.settle()

    assert [event.text for event in inside.events("one")] == ["[redacted secret]"]
    assert WORD.encode() not in inside.stored()


def test_nor_by_rest(server):
    texts = [f"echo $DB_PASSWORD\n{WORD}", f"$ op read op://work/db/field\n{WORD}"]
    events = [{"id": str(n), "project": "shop", "session": "a", "kind": "tool", "text": t} for n, t in enumerate(texts)]

    assert Rest(server.url, server.token).post("/v1/events", events=events) == {"accepted": 2}
    assert WORD.encode() not in stored_bytes(server.home)


def test_nor_by_the_spool_or_an_import(machine):
    call = {"command": "printenv DB_PASSWORD"}
    blocks = {
        "assistant": {"type": "tool_use", "id": "1", "name": "Bash", "input": call},
        "user": {"type": "tool_result", "tool_use_id": "1", "content": WORD},
    }
    place = {"sessionId": "old", "cwd": str(machine.repo)}
    records = [{"type": role, "uuid": role, **place, "message": {"content": [each]}} for role, each in blocks.items()]
    (transcript := machine.folder / "old.jsonl").write_text("\n".join(map(json.dumps, records)))

    machine.hook("PostToolUse", tool_name="Bash", tool_input=call, tool_response={"stdout": WORD})
    assert WORD.encode() not in stored_bytes(machine.home)
    machine.json("import", transcript)
    machine.settle()

    stored = stored_bytes(machine.home)
    assert stored.count(b'"text":"[redacted secret]"') >= 2
    assert WORD.encode() not in stored


PIECES = [
    "password",
    "login",
    "key",
    "echo ",
    "$TOKEN",
    "sign(",
    "|",
    ",",
    "'",
    '"',
    " ",
    "\n",
    "=",
    "\\n",
    "密码",
    MIX,
]


@given(*[st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)] * 2)
def test_what_is_kept_is_not_changed_when_it_is_redacted_again(line, output):
    cleaned = clean_event(command(line, output))

    assert (clean(cleaned.subject), clean(cleaned.text)) == (cleaned.subject, cleaned.text)


@pytest.mark.parametrize("lead", ["", "Try ", "it's "])
@pytest.mark.parametrize(
    "name",
    [
        *("Qwen2.5-Coder-32B", "Mixtral-8x7B", "Gemma2-27B", "DeepSeek-R1", "WebGL2RenderingContext", "H264Decoder"),
        *("Windows11", "Ubuntu2204", "Postgres16", "Chrome120", "ResNet50", "iPhone15Pro", "Office365"),
        *("internationalization", "responsibilities", "Sheet12!B4", "Sheet1!A1:B20", "Budget2024!C7", "Data!$B$4"),
    ],
)
def test_a_name_or_a_long_word_in_a_short_prompt_stays(lead, name):
    assert clean_event(prompt(lead + name)).text == lead + name


@pytest.mark.parametrize("secret", ["Update2024", "Welcome1", "Server123", "mossy4rock", "purplemonkeydishwasher"])
def test_a_password_that_is_offered_goes(secret):
    assert clean_event(prompt(f"try {secret}")).text == "try [redacted secret]"


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("gh pr view fix-token-refresh --json state -q .state", "OPEN"),
        ("gh pr view rotate-api-key --json author -q .author.login", "octocat"),
        ("jq -r .name packages/secret-scanner/package.json", "secret-scanner-core"),
        ("jq -r .license packages/auth-token/package.json", "Unlicense"),
        ("head -3 docs/password-reset.rst", "Overview\n========"),
        ("cat notes/password_policy_draft.txt", "Overview"),
        ("yq .kind deploy/token-service/app.yaml", "Deployment"),
        ("some-ci show feature/api-key", "green"),
    ],
)
def test_a_branch_or_a_path_that_is_about_secrets_holds_none(line, output):
    assert clean_event(command(line, output)).text == output


@pytest.mark.parametrize(
    "line",
    ["cat conf/db-password-prod.txt", "cat /etc/api-token/value", "printenv STRIPE_KEY_EU", "cat app-secrets/db"],
)
def test_a_secrets_name_may_have_more_words(line):
    assert clean_event(command(line, WORD)).text == "[redacted secret]"


@pytest.mark.parametrize(
    "revision", ["{}^", "{}~2", "{}^2", "{}^!", "{}^..{}", "{}...{}", "{}..fix/cart", "origin/main...{}"]
)
@pytest.mark.parametrize("commit", ["3fa9c1e", "58d2b7a", "5d41402abc4b2a76b9719d911017c592e3f08ab6"])
def test_a_git_revision_stays(revision, commit):
    line = f"git diff {revision.format(commit, commit[::-1])} -- services/api-token/main.ts"

    assert clean_event(command(line)).subject == line


@pytest.mark.parametrize("event", [command("export DB_PASSWORD=3fa9c1e^"), command("echo $DB_PASSWORD", "3fa9c1e^")])
def test_a_password_that_looks_like_a_git_revision_goes(event):
    assert "3fa9c1e" not in repr(clean_event(event))
