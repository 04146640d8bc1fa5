import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.base.errors import BadSetting
from crews.loader import BUILT_IN, CrewStore, check_crew
from crews.tools.market.settings import MarketSettings
from crews.tools.registry import Toolbox
from crews.tools.settings import ToolsSettings
from crews.tools.web.settings import NetworkSettings

CREW = """\
name: desk
description: Replies.
steps:
  - name: policy
    tool: web_snapshot
    with: {url: "{{ urls[0] }}"}
  - name: writer
    prompt: Reply.
    output:
      type: object
      properties:
        body: {type: string}
      required: [body]
deliverable:
  kind: DRAFT
  approval: EMAIL_DRAFT
  body: |
    {{ policy.title }}
    {{ writer.body }}
"""


@pytest.fixture
def exists(tmp_path):
    return Toolbox(tmp_path, {}, ToolsSettings(), NetworkSettings(), MarketSettings()).may_exist


@pytest.fixture
def shelf(tmp_path, exists):
    return CrewStore(tmp_path, exists)


@pytest.mark.parametrize("path", sorted(BUILT_IN.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_built_in_crew_passes_the_check_that_the_teams_own_must_pass(path, exists):
    assert check_crew(path, exists, BUILT_IN).name == path.stem


MISTAKES = [
    ("description", "descripton", "2: descripton is not a setting. Did you mean description?"),
    ("description: Replies.\n", "", "1: description is missing"),
    ("name: desk", "name: dusk", "1: name is dusk, but the file is desk.yaml"),
    ("name: desk", "name: my desk", "1: name: a name starts with a letter"),
    ("steps:", "model: nosuch\nsteps:", "3: model names nosuch, which is not under models.named"),
    ("Reply.", "Reply.\n    model: defualt", "9: steps[2].model names defualt"),
    ("Reply.", "Reply.\n    panel: [default, x]", "9: steps[2].panel[2] names x"),
    ("with:", "wiht:", "6: steps[1].wiht is not a setting. Did you mean with?"),
    ('{url: "{{ urls[0] }}"}', "[url]", "6: steps[1].with must be keys with values"),
    ("web_snapshot", "web_snap", "5: steps[1].tool names web_snap, which is not a tool"),
    ("Reply.", "Reply.\n    tools: [web_search, fax]", "9: steps[2].tools[2] names fax"),
    ("Reply.", "Reply.\n    tool: web_search", "7: steps[2]: a step needs either a prompt or"),
    ("Reply.", "Reply.\n    when: policy.text", "9: steps[2].when must be a template"),
    ("Reply.", "Reply.\n    offline: {bdy: x}", "9: steps[2].offline.bdy is not a field"),
    ("deliverable:", "  - {name: policy, prompt: x}\ndeliverable:", "14: steps[3].name is policy"),
    ("deliverable:", "  - {name: today, prompt: x}\ndeliverable:", "14: steps[3].name cannot be"),
    ("string", "strng", "12: steps[2].output.properties.body.type is not a type of JSON Schema. D"),
    ("type: object", "type: array", "10: steps[2].output.type must be object"),
    ("required:", "requierd:", "13: steps[2].output.requierd is not a word of JSON Schema. Did"),
    ("[body]", "[bdy]", "13: steps[2].output.required[1] names bdy"),
    ("[body]", "true", "13: steps[2].output.required is not valid JSON Schema"),
    ("type: string", "pattern: '('", "12: steps[2].output.properties.body.pattern is not valid"),
    ("type: string", "$ref: other.json", "12: steps[2].output.properties.body.$ref must point"),
    ("urls[0]", "writer.body", "6: steps[1].with.url reads writer, which is no variable or earl"),
    ("urls[0]", "item", "6: steps[1].with.url reads item"),
    ("writer.body", "writter.body", "19: deliverable.body reads writter"),
    ("writer.body", "writer.bdy", "19: deliverable.body reads bdy, which is not a field of writer"),
    ("writer.body }}", "writer.body }", "19: deliverable.body is not a valid template"),
    ("writer.body", "writer | uper", "19: deliverable.body uses uper, which is unknown. Did you"),
    ("{{ writer.body }}", "{% include 'a' %}", "19: deliverable.body loads another template"),
    ("  kind:", "  cc: '{{ writer.cc }}'\n  kind:", "15: deliverable.cc reads cc, which is not a"),
    ("kind: DRAFT", "kind: draft", "15: deliverable.kind cannot be draft. Did you mean DRAFT?"),
    ("  kind:", "  edit_step: writer\n  kind:", "15: deliverable.edit_step must name a step that"),
    ("approval: EMAIL_DRAFT", "edit_step: policy", "16: deliverable.edit_step has no effect"),
]


@pytest.mark.parametrize(("right", "wrong", "said"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_one_mistake_gives_one_line_that_says_where_it_is(tmp_path, exists, right, wrong, said):
    (tmp_path / "desk.yaml").write_text(CREW.replace(right, wrong))
    with pytest.raises(BadSetting) as refused:
        check_crew(tmp_path / "desk.yaml", exists, tmp_path)
    [line] = str(refused.value).splitlines()
    assert line.startswith(f"desk.yaml:{said}")


def test_a_file_outside_the_folder_may_have_any_name(tmp_path, exists):
    (tmp_path / "attempt-2.yaml").write_text(CREW)
    assert check_crew(tmp_path / "attempt-2.yaml", exists, tmp_path / "crews").name == "desk"


def test_files_are_read_again_only_when_they_change(tmp_path, shelf):
    assert "desk" not in shelf.all()
    (tmp_path / "desk.yml").write_text(CREW)
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(lambda _: shelf.all()["desk"], range(8))
    assert all(other is first for other in others)

    (tmp_path / "desk.yml").write_text(CREW.replace("Replies.", "Answers mail."))
    assert shelf.all()["desk"].description == "Answers mail."
    (tmp_path / "desk.yml").unlink()
    assert "desk" not in shelf.all()


def test_a_file_replaces_the_built_in_crew_of_its_name_even_while_it_is_broken(tmp_path, shelf):
    own = tmp_path / "briefing.yaml"
    own.write_text(CREW.replace("name: desk", "name: briefing"))
    assert shelf.all()["briefing"].description == "Replies."
    own.write_text("name: [")
    assert "briefing" not in shelf.all()
    own.unlink()
    assert "briefing" in shelf.all()


def test_whatever_else_is_in_the_folder_disables_only_itself(tmp_path, shelf):
    (tmp_path / "desk.yaml").write_text(CREW)
    (tmp_path / "binary.yaml").write_bytes(bytes(range(256)))
    (tmp_path / "folder.yaml").mkdir()
    (tmp_path / "dangling.yaml").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe.yaml")
    for name in ("twice.yaml", "twice.yml", "._desk.yaml", "desk.yaml~", "notes.txt"):
        (tmp_path / name).write_text(CREW.replace("name: desk", "name: twice"))
    assert {"desk", "life_admin"} <= shelf.all().keys()
    assert shelf.problems().keys() == {"binary", "folder", "dangling", "pipe", "twice"}
