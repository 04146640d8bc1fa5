"""Tab completes commands and options."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.fakes.command import run
from tests.fakes.gateway import COMMAND


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["doc"], ["doctor"]),
        (["--v"], ["--version"]),
        (["help", "doc"], ["doctor"]),
        (["access", "a"], ["accept"]),
        (["access", "list", "--"], ["--json", "--help"]),
        (["setup", "--model", "x", "--ad"], ["--admin", "--admin-code"]),
        (["crews", "check", ""], []),
        (["nonsense", ""], []),
    ],
)
async def test_what_may_follow_is_offered(offline_gateway, typed, offered):
    ran = await run(offline_gateway, "completion", "bash", "--", *typed)

    assert (ran.status, ran.out.split()) == (0, offered)


async def test_an_unknown_shell_is_wrong_usage(offline_gateway):
    ran = await run(offline_gateway, "completion", "csh")

    assert ran.status == 2
    assert "bash, zsh or fish" in ran.err


def test_the_script_works_in_bash():
    script = """
        eval "$(countersign completion bash)"
        COMP_WORDS=(countersign access wi) COMP_CWORD=2
        _countersign
        echo "${COMPREPLY[@]}"
    """
    env = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "withdraw\n"
