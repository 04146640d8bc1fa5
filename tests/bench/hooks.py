"""The time of an allowed hook. Alone: `python -m tests.bench.hooks`."""

import asyncio
import json
import subprocess
import sys
from statistics import median
from time import perf_counter

from tests.fakes.agent import event
from tests.fakes.gateway import COMMAND, inherited_env

RULES = [
    {"tool": "Bash", "when": "{{ command.startswith('rm ') }}", "then": "deny"},
    {"tool": "Bash", "when": "{{ command.startswith('git push') }}", "then": {"quorum": 2}},
    {"tool": "Bash", "when": "{{ command[:4] == 'git ' }}", "then": "allow", "per_day": 1000},
]


async def hooks(rig, report):
    gateway, asked = rig.gateway, json.dumps(event("git status && git diff")).encode()
    hook = [COMMAND, "hook", "claude-code", "--to", rig.chat.address("channel")]
    gateway.config["hooks"] = {"rules": RULES}
    token = (await gateway.cli("tokens", "create", "laptop")).out.strip()
    elsewhere = inherited_env() | {"COUNTERSIGN_URL": gateway.url, "COUNTERSIGN_TOKEN": token}

    def seconds(command, env, expected=b""):
        began = perf_counter()
        ran = subprocess.run(command, env=env, input=asked, check=True, capture_output=True)
        assert expected in ran.stdout, ran.stdout
        return perf_counter() - began

    def one_round():
        python = seconds([sys.executable, "-c", "import asyncio"], gateway.env)
        return python, *(seconds(hook, env, b'"allow"') for env in (gateway.env, elsewhere))

    async with rig.countersign():
        rounds = [await asyncio.to_thread(one_round) for _ in range(21)]
    python, at_home, away = map(median, zip(*rounds, strict=True))
    report.times("An allowed hook, with a home folder", at_home, python, 5)
    report.times("An allowed hook, with a URL and a token", away, python, 5)
    report.times("The first hook after a start", rounds[0][1], python, None)


if __name__ == "__main__":
    from tests.bench.__main__ import PARTS, main

    PARTS["hooks"] = hooks
    asyncio.run(main(["hooks"]))
