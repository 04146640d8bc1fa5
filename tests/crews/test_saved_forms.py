"""Each kind of text file, saved as editors, Windows and spreadsheets save it."""

from datetime import date

import pytest

from core.base.errors import BadSetting
from core.base.yaml_file import load_model
from crews.loader import check_crew
from crews.skills.store import SkillStore, load_skill
from crews.tools.documents.parsing import parse
from crews.tools.knowledge import knowledge_search
from crews.tools.market.price_file import read_price_file
from crews.tools.market.settings import PriceFormat
from gateway.config import Config
from gateway.environment import read_dotenv
from tests.fakes.tool_context import FakeContext

WORDS = "Grüße aus Köln für 640 €"
SKILL = f"---\nname: letters\ndescription: {WORDS}\n---\nSchreibe höflich.\n"
CREW = f"""name: a
description: {WORDS}
steps:
  - name: s
    prompt: Go
deliverable:
  kind: REPORT
  body: Done
"""
GUESS = "It was read as cp1252."


def attachment(path):
    document = parse(path.name, path.read_bytes())
    return document.text, *document.notes


def prices(path):
    series = read_price_file(path, PriceFormat(), date(2027, 1, 1))
    return f"{series.points[0].close} {series.currency}", *series.notes


def config(path):
    return (load_model(path, Config, path.name).market_data.folder,)


def crew(path):
    return (check_crew(path, lambda _: True).description,)


ATTACHMENTS_AND_PRICES = [
    ("a.txt", f"{WORDS}\nDanke\n", attachment, f"{WORDS}\nDanke"),
    ("a.csv", f"Text;Nr\n{WORDS};1\n", attachment, f"Text;Nr\n{WORDS};1"),
    ("a.html", f"<html>\n<p>{WORDS}</p>\n</html>\n", attachment, WORDS),
    ("a.eml", f"Subject: Hallo\n\n{WORDS}\n", attachment, f"Subject: Hallo\n\n{WORDS}"),
    ("ACME.csv", "Date;Close;Börse\n2026-03-02;640,50 €;Köln\n", prices, "640.50 EUR"),
]
SETTINGS = [
    ("config.yaml", f"market_data:\n  folder: {WORDS}\n", config, WORDS),
    (".env", f"A={WORDS}\nB=1\n", lambda path: (read_dotenv(path)["A"],), WORDS),
    ("a.yaml", CREW, crew, WORDS),
]
SKILLS = [("SKILL.md", SKILL, lambda path: (load_skill(path.parent).description,), WORDS)]


def each(files):
    ids = [name for name, *_ in files]
    return pytest.mark.parametrize(("name", "text", "read", "expected"), files, ids=ids)


@each(ATTACHMENTS_AND_PRICES + SETTINGS + SKILLS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_unicode_and_line_ends_change_nothing(
    tmp_path, name, text, read, expected, line_end, encoding
):
    (tmp_path / name).write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read(tmp_path / name) == (expected,)


@each(ATTACHMENTS_AND_PRICES)
def test_a_windows_file_is_read_and_the_guess_is_named(tmp_path, name, text, read, expected):
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    result, note = read(tmp_path / name)
    assert result == expected
    assert note.endswith(GUESS)


@each(SETTINGS)
def test_the_encoding_of_settings_is_never_guessed(tmp_path, name, text, read, expected):
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    with pytest.raises(BadSetting, match="not UTF-8"):
        read(tmp_path / name)


def test_a_skill_names_a_guessed_encoding(tmp_path, caplog):
    (tmp_path / "letters").mkdir()
    for name in ("SKILL.md", "forms.md"):
        (tmp_path / "letters" / name).write_bytes(SKILL.encode("cp1252"))
    store = SkillStore(tmp_path)

    assert store.all()["letters"].description == WORDS
    assert GUESS in caplog.text
    assert GUESS in store.read("letters", "forms.md")


def test_a_nul_does_not_get_into_a_skill(tmp_path):
    (tmp_path / "SKILL.md").write_text(SKILL.replace("€", "€\0"), encoding="utf-8")
    assert load_skill(tmp_path).description == WORDS


async def test_a_knowledge_search_names_a_guessed_encoding(tmp_path):
    (tmp_path / "terms.txt").write_bytes(WORDS.encode("cp1252"))
    result = await FakeContext().run(knowledge_search(tmp_path), query="Köln")
    assert result["passages"][0]["text"] == WORDS
    assert result["note"].startswith("terms.txt: ")
    assert result["note"].endswith(GUESS)
