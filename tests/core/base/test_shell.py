"""A command is split with certainty, or not at all."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.base.shell import split


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("git   status\n", ["git status"]),
        ("a && b || c; d | e |& f & g\n\nh;", [*"abcdefgh"]),
        ("a &&\n  b \\\n  -x", ["a", "b -x"]),
        ("git commit -m 'a; $(b) && c'", ["git commit -m 'a; $(b) && c'"]),
        ('grep "end$" *.py a#b', ['grep "end$" *.py a#b']),
        ("""git push --for""ce \\-u 'origin'""", ["git push --force -u origin"]),
        ("make 2>&1 >/dev/null 2> /dev/null | tail", ["make", "tail"]),
        ("/bin/bash -lc 'ls; sh -e -c \"pwd\"'", ["ls", "pwd"]),
        ("bash build.sh", ["bash build.sh"]),
        ("git show HEAD@{1}", ["git show HEAD@{1}"]),
    ],
)
def test_plain_commands_are_found_each_by_itself(script, commands):
    assert list(split(script).commands) == commands


@pytest.mark.parametrize(
    "script",
    [
        *("", " ", "ls &&", "| ls", "ls ;; ls", "ls 'open", 'ls "open', "ls \\", "ls\rpwd"),
        *("ls $(pwd)", "ls `pwd`", 'ls "$(pwd)"', 'ls "`pwd`"', "ls $HOME", "ls $'\\x3b'"),
        *("ls <(pwd)", "ls >(cat)", "ls > f", "ls >> f", "ls &> f", "ls < f", "ls >&f"),
        *("ls >/dev/null.txt", "cat <<END\nx\nEND", "A=1 ls", "A+=1 ls", "A[0]=1 ls", "(ls)"),
        *("{ ls; }", "! ls", "if ls; then ls; fi", "f() { ls; }", "ls # note", "l? x"),
        *(
            "git push --{force,all}",
            "eval ls",
            "sudo bash -c ls",
            "./bash -c ls",
            "/usrsh/sh -c ls",
        ),
        *("bash -c ls name", "bash --rcfile x -ic ls", "bash -c 'ls $1'", "bash -c ''"),
    ],
)
def test_anything_else_has_no_certain_parts(script):
    assert split(script).commands == ()


@pytest.mark.parametrize(
    "script",
    [
        *("ls; rm -rf x", "ls $(rm -rf x)", 'ls "`rm -rf x`"', "diff <(rm -rf x) y"),
        *("A=1 B='b c' rm -rf x", ">f rm -rf x", ">&2 rm -rf x", "/bin/rm -rf x", "\\rm  '-rf' x"),
        *("sudo -u root rm -rf x", "ls | xargs rm -rf x", "find . -exec rm -rf x \\;"),
        *("if ls; then rm -rf x; fi", "eval 'ls; rm -rf x'", "env bash -c 'ls && rm -rf x'"),
        *("cat <<END\nit's\nEND\nrm -rf x", "r\\\nm -rf x", "ls # it's\nrm -rf x"),
    ],
)
def test_a_command_is_among_the_readings_however_it_is_wrapped(script):
    assert "rm -rf x" in split(script).readings


def test_a_quotation_in_a_plain_command_is_not_read_as_one():
    assert "rm -rf x" not in split("git commit -m 'Mend; rm -rf x'").readings


def test_a_shell_that_only_wraps_a_script_is_a_reading_too():
    assert "sh -c pwd" in split("ls && sh -c pwd").readings


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The only ones on the path. Each notes that it ran."""
    folder = tmp_path_factory.mktemp("programs")
    for name in ("one", "two"):
        (folder / name).write_text(f"#!/bin/sh\necho {name} >> {folder}/ran\n")
        (folder / name).chmod(0o700)
    return folder


_SIGNS = [*" ;&|\n'\"\\#$`(){}=", " one", " two", "; two ", " && ", " 2>&1 ", "\\\n", "''"]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(_SIGNS), max_size=7))
def test_bash_runs_nothing_that_a_certain_split_leaves_out(programs, pieces):
    script = "one " + "".join(pieces)
    if commands := split(script).commands:
        (programs / "ran").write_text("")
        env = {"PATH": str(programs), "HOME": os.devnull}
        subprocess.run(
            [shutil.which("bash"), "-c", script], env=env, cwd=programs, capture_output=True
        )

        assert {*(programs / "ran").read_text().split()} <= {one.split()[0] for one in commands}
