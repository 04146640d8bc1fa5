"""Saving a setting leaves the rest of its file as the person wrote it."""

import pytest

from core.base.errors import Refusal
from gateway.environment import read_dotenv
from gateway.setup.files import save_person, save_variables

ANA = {"slack": "U1", "roles": ["member", "admin"]}
LINE = "ana: {slack: U1, roles: [member, admin]}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "A=new\n"),
        ("# ours\nB='x y'", "# ours\nB='x y'\nA=new\n"),
        ('\n# a\nexport A = "o # ld"  # why\n\nB=1\n', "\n# a\nexport A =new  # why\n\nB=1\n"),
        ("A=1\nA=2 # again\n# A=3\n", "A=new\nA=new # again\n# A=3\n"),
        ("A=\nB=1\n", "A=new\nB=1\n"),
        ("A='new' # same\n", "A='new' # same\n"),
        ("\ufeffA=old\r\nB=1\r\n", "A=new\r\nB=1\r\n"),
        ("B=1\r\n", "B=1\r\nA=new\r\n"),
    ],
)
def test_only_the_value_changes(tmp_path, before, after):
    (tmp_path / ".env").write_bytes(before.encode())

    save_variables(tmp_path / ".env", {"A": "new"})

    assert (tmp_path / ".env").read_bytes().decode() == after


@pytest.mark.parametrize("value", ["it's", 'a"b', "a #b", "a\\nb\\", "${HOME}", "x\nB=1"])
def test_any_value_reads_back_as_it_was_given(tmp_path, value):
    save_variables(tmp_path / ".env", {"A": value})

    assert read_dotenv(tmp_path / ".env") == {"A": value}


def test_a_linked_file_stays_linked(tmp_path):
    (tmp_path / "kept").write_text("B=1\n", "utf-16")
    (tmp_path / ".env").symlink_to("kept")

    save_variables(tmp_path / ".env", {"A": "new"})

    assert read_dotenv(tmp_path / "kept") == {"B": "1", "A": "new"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "marked",
    [
        "# Nothing yet.\n<people:\n  ANA>",
        "timezone:   'Europe/Berlin'  # ours\n<people:\n  ANA>",
        "people:\n<  ANA>budgets: {day: 1.50}\n",
        "# Top\n---\npeople:  # us\n<  ANA>  ben: {slack: '7'}  # May\n\n# Money\nbudgets: {}\n",
        "people:\n<    ANA>    ben:\n        roles:\n          - member\n",
        "people:\n<  ANA>  ben:\n    roles:\n    - member\n",
    ],
)
def test_only_the_person_is_added(tmp_path, marked, line_end):
    head, added, tail = marked.replace("\n", line_end).replace(">", "<").split("<")
    (tmp_path / "config.yaml").write_bytes((head + tail).encode())

    save_person(tmp_path, "ana", ANA)

    added = added.replace("ANA", LINE.replace("\n", line_end))
    assert (tmp_path / "config.yaml").read_bytes().decode() == head + added + tail


def test_an_entry_that_others_share_is_left_for_a_person_to_change(tmp_path):
    text = "people:\n  ana: &staff {roles: [member]}\n  ben: *staff\n"
    (tmp_path / "config.yaml").write_text(text)

    with pytest.raises(Refusal, match="yourself: ana:"):
        save_person(tmp_path, "ana", {"roles": ["admin"]})

    assert (tmp_path / "config.yaml").read_text() == text
