"""The stage, played through its one-shot client."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

CREW = """
name: notes
description: Drafts a note.
steps:
  - name: writer
    prompt: Write a short, kind note.
    output: {type: object, properties: {body: {type: string}}, required: [body]}
deliverable: {kind: DRAFT, title: A note, body: "{{ writer.body }}", approval: EMAIL_DRAFT}
"""


@pytest.fixture
def folder():
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "stage")
        with subprocess.Popen(
            [sys.executable, "-m", "tests.stage", "--dir", folder],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as stage:
            try:
                assert any(f"{folder}/play COMMAND" in line for line in stage.stdout)
                yield folder
            finally:
                stage.terminate()
                stage.communicate()


def test_a_request_is_played_by_hand_from_the_prompt_to_the_receipt(folder):
    def play(*words, stdin="", status=0):
        ran = subprocess.run([folder / "play", *words], input=stdin, capture_output=True, text=True)
        assert ran.returncode == status, ran.stderr
        return ran.stdout + ran.stderr

    def until(text, shown=""):
        while text not in shown:
            shown = play("wait", "--limit", "30")
            assert "Nothing new" not in shown
        return shown

    (folder / "home/crews/notes.yaml").write_text(CREW)
    play("restart")
    assert "m1 Ben · slack channel" in play("say", "ben", "run notes Dana returns her bike")
    prompt = play("next")
    assert "Write a short, kind note." in prompt and "Dana returns her bike" in prompt

    assert "15:00:00 ahead" in play("clock", "15h")
    assert play("next").startswith("r2 · step writer · parked")
    assert "r1" not in play("requests")
    assert "given up" in play("answer", "r1", "Too late", status=2)
    assert "Bring it in" not in play("answer", "r2", "-", stdin='{"body": "Bring it in."}')

    def card():
        return re.findall(r"buttons on (m\d+)", play("threads"))[-1]

    assert "Bring it in." in until("[Approve]")
    assert "Its buttons: Approve" in play("tap", "ana", card(), "Sign", status=2)
    assert "Only Ben sees" in play("tap", "ben", card(), "Approve")
    assert "Bring it in." in until("A form opens for Ana", play("tap", "ana", card(), "Edit"))
    until("[Approve]", play("submit", "ana", "body=Bring it on Monday."))
    until("Receipt", play("tap", "cho", card(), "Approve"))

    thread = play("read", "m1")
    assert "Approved by Cho" in thread and "[Approve]" not in thread
    [mail] = re.findall(r"(?m)^(m\d+) .*\n(?: .*\n)* +File: .*\.eml", thread)
    assert "Bring it on Monday." in play("file", mail)
    assert "is deleted" in play("stop")
    assert not folder.exists()
