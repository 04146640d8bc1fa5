"""client.py SOCKET [COMMAND ...]: send one command to a stage, or with none, give a prompt.

It starts once for each command, so it imports only a little of the standard library.
"""

import json
import shlex
import socket
import sys
from contextlib import suppress
from pathlib import Path


def send(path, words, at_prompt=False):
    wants_input = any(word in ("-", "--stdin") or word.endswith("=-") for word in words)
    if wants_input and sys.stdin.isatty():
        print("Type the text, then Ctrl-D on a line of its own.")
    stdin = sys.stdin.read() if wants_input else ""
    order = {"words": words, "stdin": stdin, "cwd": str(Path.cwd()), "at_prompt": at_prompt}
    try:
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(path)
            line.sendall(json.dumps(order).encode() + b"\n")
            status, text = json.loads(line.makefile("rb").read())
    except (OSError, ValueError):
        status, text = 1, "The stage has stopped. Start one with `make stage`."
    with suppress(BrokenPipeError):
        print(text.removesuffix("\n"), file=sys.stderr if status else sys.stdout, flush=True)
    return status


def prompt(path):
    import readline  # noqa: F401  (it gives `input` editing and history)

    while Path(path).exists():
        try:
            if words := shlex.split(input("\nstage> ")):
                send(path, words, at_prompt=True)
        except ValueError as error:
            print(f"{error}. Quote as in a shell: a text with ' in it goes between double quotes.")
        except EOFError:
            print("\nThe prompt is closed. The stage goes on until Ctrl-C or `stop`.")
            return


if __name__ == "__main__":
    path, *words = sys.argv[1:]
    try:
        if not words and sys.stdin.isatty():
            sys.exit(prompt(path))
        sys.exit(send(path, words or ["help"]))
    except KeyboardInterrupt:
        sys.exit(130)
