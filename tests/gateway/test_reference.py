"""The docs say what the code does."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from gateway.config import read_config
from gateway.reference import pages
from gateway.variables import VARIABLES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_OTHER_FILES = {"name", "steps", "deliverable", "cases", "scrape_configs"}
_READ = re.compile(
    r'"(COUNTERSIGN_[A-Z_]*[A-Z])"|\benv(?:iron)?(?:\.get\(|\[|, )"([A-Z]+_[A-Z_]+)"'
)


def config_examples():
    """Every YAML block but those of crews, eval cases, skills and Prometheus."""
    for page in PAGES:
        blocks = re.findall(r"^ *```ya?ml\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
        for number, block in enumerate(map(textwrap.dedent, blocks), 1):
            top = next(yaml.safe_load_all(block))
            if isinstance(top, dict) and not top.keys() & _OTHER_FILES:
                yield pytest.param(block, id=f"{page.name}-{number}")


def test_the_reference_pages_are_current():
    stale = [name for name, text in pages().items() if (ROOT / "docs" / name).read_text() != text]

    assert stale == [], "Run: python -m gateway.reference"


def test_every_key_in_the_reference_has_a_meaning():
    assert re.findall(r"^\| (`\S+`) \|.*\|  \|$", pages()["settings.md"], re.MULTILINE) == []


def test_a_rule_is_shown_to_need_its_outcome_and_to_take_a_daily_number():
    page = pages()["settings.md"]

    assert "| `tools.rules.then` | required |" in page
    assert "Further ones ask. Takes a number, or `unlimited`. |" in page


def test_every_variable_that_the_code_reads_is_in_the_reference():
    listed = {name for group in VARIABLES.values() for names in group for name in names.split()}
    packages = ("adapters", "core", "crews", "gateway", "storage")
    sources = (path.read_text() for name in packages for path in (ROOT / name).rglob("*.py"))
    read = {"".join(found) for source in sources for found in _READ.findall(source)}

    assert {"COUNTERSIGN_LISTEN", "TIINGO_API_KEY"} <= read
    assert read - listed == set(), "Add them to gateway/variables.py"


@pytest.mark.parametrize("example", list(config_examples()))
def test_each_config_example_in_the_docs_loads(example, tmp_path):
    (tmp_path / "config.yaml").write_text(example)

    assert read_config(tmp_path).model_fields_set == yaml.safe_load(example).keys()
