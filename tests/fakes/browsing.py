"""A scripted model that works a site by the names of its controls, and a remote browser."""

import asyncio
import os
import re
import shutil
import signal
from contextlib import asynccontextmanager
from pathlib import Path

from tests.fakes.model import Calls
from tests.fakes.server import until

ORDER_FORM = """<form method=post action=/order><p><label>Name <input name=name></label>
<p><label>Size <select name=size><option>Small<option>Large</select></label>
<p><button>Order</button></form>"""


def ref_of(name, outline):
    return re.findall(rf'"{re.escape(name)}"[^\n]*?\[ref=(\w+)\]', outline)[-1]


def results_in(call):
    """What each tool call gave, as the prompt has it."""
    return [turn["content"] for turn in call.body["messages"] if turn["role"] == "tool"]


def opens(url):
    return Calls(("browser_open", {"url": url}))


def acts(*steps):
    """One round. Each step is an action, the name of a control or None, and perhaps a text."""

    def answer(call):
        seen = "\n".join(results_in(call)).replace('\\"', '"').replace("\\n", "\n")
        calls = []
        for action, name, *text in steps:
            arguments = {"action": action} | ({"ref": ref_of(name, seen)} if name else {})
            calls.append(("browser_act", arguments | ({"text": text[0]} if text else {})))
        return Calls(*calls)

    return answer


def writes(site):
    return [seen for seen in site.requests if seen.method not in ("GET", "HEAD", "OPTIONS")]


def descendants(pid):
    """The processes under this one, by id, with their names."""
    table = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = stat.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        table[int(stat.parent.name)] = name, int(rest.split()[1])
    found, parents = {}, {pid}
    while parents := {one for one, (_, parent) in table.items() if parent in parents}:
        found |= {one: table[one][0] for one in parents}
    return found


def browsers_of(gateway):
    return {pid for pid, name in descendants(gateway.process.pid).items() if "chrom" in name}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@asynccontextmanager
async def remote_browser(folder):
    """The DevTools URL of a Chromium that the gateway did not start."""
    program = os.environ.get("COUNTERSIGN_CHROMIUM") or shutil.which("chromium")
    process = await asyncio.create_subprocess_exec(
        program,
        *("--headless", "--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={folder}"),
        # Its own background requests must not leave this machine.
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "about:blank",
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    note = folder / "DevToolsActivePort"
    try:
        await until(lambda: note.exists() and len(note.read_text().split()) == 2)
        yield "ws://127.0.0.1:{}{}".format(*note.read_text().split())
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
