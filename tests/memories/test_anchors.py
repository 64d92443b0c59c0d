import pytest

from afterword.episodes.ops import files
from afterword.memories.ops import edit, lint
from afterword.model.errors import Invalid
from afterword.projects import git_renames
from afterword.projects.git import run_git
from afterword.text.symbols import definition

from tests.helpers.machine import git

CODE = "RATE = 2\n\n\ndef total(items):\n    return sum(items)\n\n\ndef tax(amount):\n    return amount * RATE\n"


@pytest.fixture
def cart(inside):
    (path := inside.repo / "cart.py").write_text(CODE)
    git(inside.repo, "add", ".")
    git(inside.repo, "commit", "-qm", "Add the cart")
    return path


def warnings(inside, **options):
    return inside.search("walrus", **options)[0].warnings


def test_a_changed_file_is_flagged_everywhere_and_the_verdict_is_not_stored(inside, cart):
    memory = inside.remember("The walrus rule.", files=["cart.py"])
    assert warnings(inside) == []

    cart.write_text(CODE + "LIMIT = 9\n")
    assert warnings(inside) == ["cart.py has changed since."]
    assert "cart.py has changed since." in inside.session("one").start()
    assert [finding.kind for finding in inside.do(lint.lint).findings] == ["anchor"]

    cart.write_text(CODE)
    assert (warnings(inside), inside.fresh(memory)) == ([], memory)


@pytest.mark.parametrize(
    "saved", [CODE.replace("\n", "\r\n").encode(), CODE.encode("utf-8-sig"), CODE.encode("utf-16")]
)
def test_another_way_of_saving_is_no_change(inside, cart, saved):
    inside.remember("The walrus rule.", files=["cart.py"], symbol="total")
    cart.write_bytes(saved)

    assert warnings(inside) == []


def test_a_symbol_is_watched_by_itself_and_followed_to_another_file(inside, cart):
    inside.remember("The walrus rule.", files=["cart.py"], symbol="tax")
    cart.write_text(CODE.replace("sum", "max"))
    assert warnings(inside) == []

    cart.write_text(CODE.replace("* RATE", "/ RATE"))
    assert warnings(inside) == ["tax in cart.py has changed since."]

    head, _, tail = CODE.partition("def tax")
    cart.write_text(head + "print(tax(1))\n")
    assert warnings(inside) == ["tax in cart.py is no longer there."]

    (inside.repo / "taxes.py").write_text(f"def tax{tail}")
    assert warnings(inside) == ["tax in cart.py has moved to taxes.py."]


@pytest.mark.parametrize("how", ["by hand", "staged", "committed twice"])
def test_a_rename_is_followed(inside, cart, how):
    memory = inside.remember("The walrus rule.", files=["cart.py"])
    if how == "by hand":
        cart.rename(inside.repo / "basket.py")
    else:
        for old, new in (
            [("cart.py", "basket.py")] if how == "staged" else [("cart.py", "x y.py"), ("x y.py", "basket.py")]
        ):
            git(inside.repo, "mv", old, new)
            if how != "staged":
                git(inside.repo, "commit", "-qm", "Rename")
    assert warnings(inside) == ["cart.py has moved to basket.py."]

    if how != "by hand":
        (inside.repo / "basket.py").write_text(CODE + "LIMIT = 9\n")
        assert warnings(inside) == ["cart.py has moved to basket.py, and has changed."]

    if how == "committed twice":
        assert inside.do(files.file_history, path="basket.py").memories == [memory]

    assert inside.do(edit.edit, id=memory.id, reanchor=True).anchors[0].file == "basket.py"
    assert warnings(inside) == []


def test_a_file_that_moved_to_another_folder_brings_its_memories(inside, cart):
    inside.remember("The walrus rule.", files=["cart.py"])
    (inside.repo / "shop").mkdir()
    git(inside.repo, "mv", "cart.py", "shop")

    assert "The walrus rule." in inside.session("one").edit("shop/cart.py")


def test_indentation_counts_in_python(inside, cart):
    inside.remember("The walrus rule.", files=["cart.py"])
    cart.write_text(CODE.replace("    ", "\t"))
    assert warnings(inside) == []

    cart.write_text(CODE.replace("def tax", "    def tax"))
    assert warnings(inside) == ["cart.py has changed since."]


def test_a_vanished_file_is_flagged(inside, cart):
    inside.remember("The walrus rule.", files=["cart.py"])
    cart.unlink()

    assert warnings(inside) == ["cart.py is no longer there."]


def test_each_checkout_has_its_own_verdict(inside, cart):
    inside.remember("The walrus rule.", files=["cart.py"])
    git(inside.repo, "worktree", "add", "-q", other := inside.repo.with_name("other"))
    (other / "cart.py").write_text("")

    assert (warnings(inside), warnings(inside, folder=other)) == ([], ["cart.py has changed since."])


def test_a_caller_without_a_folder_is_answered_from_the_projects_checkout(inside, cart):
    inside.remember("First.")
    inside.remember("The walrus rule.", files=["cart.py", "../outside", "/etc/hostname"], project="shop", folder="/")
    inside.remember("The walrus law.", files=["cart.py"])
    cart.write_text("")

    results = inside.search("walrus law", project="shop", folder="/")
    assert results[0].warnings == ["cart.py has changed since."]


def test_a_symbol_that_is_not_there_is_refused(inside, cart):
    with pytest.raises(Invalid, match=r"cart\.py does not define totl"):
        inside.remember("The walrus rule.", files=["cart.py"], symbol="totl")


@pytest.mark.parametrize(
    ("symbol", "before", "block", "after"),
    [
        ("RATE", "a " + "*a " * 200 + ". RATE\n", "RATE = 2", ""),
        ("RATE", "", "RATE = 2", "\nX = RATE"),
        (
            "B.go",
            "class A:\n    def go(self): ...\nclass B:\n",
            "    def go(\n        self,\n    ):\n        pass",
            "\ngo()",
        ),
        ("pay", "pay(1);\n", "export async function pay(x) {\n  return x\n}", "\nconst y = 1"),
        ("pay", "", "export const pay = (x) => {\n  return x\n}", "\nfoo()"),
        ("Cart.Pay", "type Cart struct{}\n", "func (c *Cart) Pay() error {\n\treturn nil\n}", "\nfunc x() {}"),
        ("pay", "impl Cart {\n", "    pub(crate) fn pay(&self) {\n    }", "\n}"),
        ("pay", "    return pay(1);\n", "    public static List<Item> pay(int x) {\n        x++;\n    }", "\n}"),
        ("pay", "", "static int *pay(int x)\n{\n    return 0;\n}", "\nint y;"),
        ("pay", "", "  def self.pay\n    1\n  end", "\nend"),
    ],
)
def test_definitions_are_found_in_many_languages(symbol, before, block, after):
    assert definition(before + block + after, symbol) == block


@pytest.mark.parametrize(
    ("content", "stored"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\xff", "22c3a6946949"),
        ("# “x” – é\n".encode("cp1252"), "16e738d8d98b"),
        ("# 日本\n".encode("shift-jis"), "b615c9a85b02"),
        ("é".encode() + b"\x92", "eb34132596bc"),
        ("x = 'é'\n".encode("utf-16"), "b5d7b9d4aa15"),
    ],
)
def test_a_file_in_any_encoding_has_the_hash_that_format_1_stored(inside, content, stored):
    (inside.repo / "file").write_bytes(content)

    assert [anchor.hash for anchor in inside.remember("The walrus rule.", files=["file"]).anchors] == [stored]


@pytest.mark.parametrize("is_committed", [False, True])
def test_git_visits_every_file_no_more_often_for_many_lost_anchors_than_for_one(inside, monkeypatch, is_committed):
    names = [f"gone{number}" for number in range(6)]
    for name in names:
        (inside.repo / f"{name}.py").write_text(f"def {name}():\n    return 1\n")
        inside.remember(f"The walrus rule of {name}.", files=[f"{name}.py"], symbol=name)
    git(inside.repo, "add", ".")
    git(inside.repo, "commit", "-qm", "Add")
    git(inside.repo, "rm", "-q", "*.py")
    (inside.repo / "kept.py").write_text("# Kept.\n" * 20 + "def gone3():\n    return 1\n")
    if is_committed:
        git(inside.repo, "add", ".")
        git(inside.repo, "commit", "-qm", "Delete")
    commands = []
    monkeypatch.setattr(git_renames, "run_git", lambda *given: commands.append(given[1]) or run_git(*given))

    first = sorted(warning for result in inside.search("walrus") for warning in result.warnings)
    assert first.pop(3) == "gone3 in gone3.py has moved to kept.py."
    assert len(first) == 5 and all("no longer there" in warning for warning in first)
    assert [command for command in commands if command != "log"] == ["status", *["show"] * is_committed, "grep"]

    commands.clear()
    (inside.repo / "later.py").write_text("def gone4():\n    return 1\n")
    assert ["gone4 in gone4.py has moved to later.py."] in [result.warnings for result in inside.search("walrus")]
    assert commands == ["status"]
