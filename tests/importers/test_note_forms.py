"""Notes as people and their editors save them: front matter, dates and code pages."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from afterword.importers.documents import parse_document, read_text
from afterword.importers.note_status import status_of_note
from afterword.importers.peers import PEERS
from afterword.importers.peers.markdown import page_draft
from afterword.model.errors import Invalid

from tests.helpers.peer_data import imported, write
from tests.helpers.transcripts import take

MIDNIGHT, TEN = "2023-03-04T00:00+09:00", "2023-03-04T10:00+09:00"


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def draft_of(folder, front, mark="---"):
    path = write(folder / "Osprey.md", f"{mark}\n{front}\n{mark}\nIt nests here.")
    return page_draft(path, parse_document(read_text(path)))


@pytest.mark.parametrize(
    ("front", "moment"),
    [
        *(("Date: 2023-03-04", MIDNIGHT), ("CREATED: 2023/03/04", MIDNIGHT), ("created: March 4, 2023", MIDNIGHT)),
        *(("date: 4 Mar 2023", MIDNIGHT), ("date: 04.03.2023", MIDNIGHT), ("date: 20230304", MIDNIGHT)),
        *(('created: "[[2023-03-04]]"', MIDNIGHT), ("created: [[2023-03-04]]", MIDNIGHT)),
        *(('date: "[[Daily/2023/2023-03-04|Saturday]]"', MIDNIGHT), ('date: "[[Daily/2023/03/04]]"', MIDNIGHT)),
        *(("date:\n  - 2023-03-04", MIDNIGHT), ("date:2023-03-04", MIDNIGHT), ("date:\t2023-03-04", MIDNIGHT)),
        *(("created: 1677891600", TEN), ("created: 1677891600000", TEN), ("created: 202303041000", TEN)),
        *(("createdAt: 2023-03-04T10:00", TEN), ("date: 2023-03-03 20:00:00 -0500", TEN)),
        *(("date created: Saturday, March 4th 2023, 10:00:00 am", TEN), ("lastmod: 2023-03-04T01:00:00Z", TEN)),
        ("created: 2020-01-01\nLast-Modified: 2023-03-04", MIDNIGHT),
        ("updated: {{date}}\nmodified: <% tp.file.last_modified_date() %>\ndate:\ncreated: 2023-03-04", MIDNIGHT),
        ("generated:\n\tat: 2023-03-04 01:00", TEN),
    ],
)
def test_a_note_is_dated_by_its_front_matter(tmp_path, in_tokyo, front, moment):
    assert draft_of(tmp_path, front).time == datetime.fromisoformat(moment)


@pytest.mark.parametrize("date", ["2023-03-04T10:00:00", "2023-03-04T01:00:00Z", "'4 March 2023 10:00'", "1677891600"])
def test_toml_front_matter(tmp_path, in_tokyo, date):
    draft = draft_of(tmp_path, f"Title = 1984\ndate = {date}\ntags = ['a', 'b']", mark="+++")

    assert (draft.title, draft.time) == ("1984", datetime.fromisoformat(TEN))
    assert draft.text == "It nests here.\n\nTags: a, b"


@pytest.mark.parametrize(
    ("front", "title", "type", "more"),
    [
        ("Title: Plan: phase 2\nTYPE: Decision", "Plan: phase 2", "decision", ""),
        ("title: [WIP] Nests\ntype:\n  - Lesson", "[WIP] Nests", "lesson", ""),
        ('title: {{title}}\ntype: "[[Fact]]"\nstatus: <% tp.x %>\ncssclasses:\n  - wide', "Osprey", "fact", ""),
        ("title:\naliases: []\nowner: null\ntags: #bird #coast", "Osprey", "note", "Tags: #bird #coast"),
        ("tags:\n\t- bird\n\t- #coast\nup: [[A]], [[B]]", "Osprey", "note", "Tags: bird, #coast\nup: [[A]], [[B]]"),
    ],
)
def test_properties_as_people_write_them(tmp_path, front, title, type, more):
    draft = draft_of(tmp_path, front)

    assert (draft.title, draft.type, draft.text) == (title, type, f"It nests here.\n\n{more}".strip())


@pytest.mark.parametrize(
    ("front", "status"),
    [
        *(("Tags: #db #Deprecated", "deprecated"), ("tags: [#db, #draft]", "draft"), ('Draft: "True"', "draft")),
        *(("archived: March 4, 2023", "archived"), ("superseded_by: {{link}}", ""), ('draft: "false"', "")),
    ],
)
def test_a_status_as_people_write_it(front, status):
    page = parse_document(f"---\n{front}\n...\nIt nests here.")

    assert status_of_note(page.fields, "Osprey", page.body) == status


@pytest.mark.parametrize(("date", "cause"), [("01/02/2024", "2024-01-02 or 2024-02-01"), ("spring", "is not a date")])
def test_a_date_that_cannot_be_read_is_named_and_kept(inside, tmp_path, date, cause):
    path = write(tmp_path / "vault/a.md", f"---\nCreated: {date}\n---\nIt nests here.")
    os.utime(path, (1_500_000_000, 1_500_000_000))

    [skip] = take(inside, path.parent).left_out

    assert skip.what == f"{path}'s `Created`" and cause in skip.reason
    [memory] = imported(inside)
    assert memory.created == datetime.fromtimestamp(1_500_000_000, UTC) and f"Created: {date}" in memory.text


def test_an_edit_is_taken_though_it_gives_the_note_an_earlier_date(inside, tmp_path):
    take(inside, write(tmp_path / "vault/a.md", "It nests here.").parent)
    take(inside, write(tmp_path / "vault/a.md", "---\ncreated: 4 Mar 2023\n---\nIt nests there.").parent)

    assert imported(inside)[0].text.endswith("It nests there.")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "# 部署说明\n先运行数据库迁移。"),
        ("big5", "發布之前，請先備份資料庫，然後再執行測試。"),
        ("shift_jis", "先にマイグレーションを実行する。"),
        ("euc_kr", "먼저 마이그레이션을 실행합니다."),
        ("cp1251", "# Развертывание\nСначала миграции."),
        ("koi8_r", "Сначала миграции базы данных."),
        ("cp1250", "Nejdřív spusťte migrace databáze."),
        ("utf-16", "部署"),
        *(("cp1252", text) for text in ("Café", "Müller", "£5", "20°C", "It’s “fine” – really…", "São Paulo")),
        *(("utf-8", text) for text in ("é", "部署", "Привет")),
    ],
)
def test_a_note_in_a_code_page_is_read(tmp_path, encoding, text):
    (path := tmp_path / "a.md").write_text(text, encoding)

    assert read_text(path) == text


@pytest.mark.parametrize(
    "data",
    ["部署".encode("gbk"), "Привет".encode("cp1251"), "Die Größe ändern.".encode("mac_roman")],
    ids=["gbk", "cp1251", "mac_roman"],
)
def test_a_note_whose_code_page_is_unclear_is_refused(tmp_path, data):
    (path := tmp_path / "a.md").write_bytes(data)

    with pytest.raises(Invalid, match=r"its encoding is unclear\. Save it as UTF-8"):
        read_text(path)


@pytest.mark.parametrize("settings", [{"CLAUDE_MEM_DATA_DIR": "~/mem"}, {"env": {"CLAUDE_MEM_DATA_DIR": "~/mem"}}])
def test_claude_mems_data_dir_is_taken_from_its_variable_or_its_settings(tmp_path, monkeypatch, settings):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_MEM_DATA_DIR", raising=False)
    places = PEERS["claude-mem"].places

    write(tmp_path / ".claude-mem/settings.json", "{ cut")
    assert places() == [tmp_path / ".claude-mem/claude-mem.db"]
    write(tmp_path / ".claude-mem/settings.json", settings)
    assert places() == [tmp_path / "mem/claude-mem.db"]
    monkeypatch.setenv("CLAUDE_MEM_DATA_DIR", "/elsewhere")
    assert places() == [Path("/elsewhere/claude-mem.db")]


@pytest.mark.parametrize("usual", [False, True])
def test_another_tools_name_for_a_project_may_be_in_another_case(inside, tmp_path, usual):
    inside.remember("The shop is open.")
    export = write(tmp_path / "m.json", [{"id": "1", "memory": "It nests here.", "metadata": {"project": " SHOP "}}])

    assert take(inside, export, usual=usual).projects == {"shop"}
