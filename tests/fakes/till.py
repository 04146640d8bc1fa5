"""A shop's till as a plugin, and the ways to call it, for the tests of rules."""

import json

from tests.fakes.model import Calls

PLUGIN = '''
import json
from decimal import Decimal
from pathlib import Path


def note(value):
    with Path(__file__).with_name("till.txt").open("a") as file:
        print(json.dumps(value), file=file)


def register(api):
    @api.tool()
    def issue_refund(order: int, amount: Decimal = Decimal(900), reason: str = ""):
        """Refund an order."""
        note(float(amount))

    @api.tool(gated=False, repeatable=True)
    def look_up(order: int):
        """Look an order up."""
        note(f"order {order}")
'''
SMALL = {"tool": "issue_refund", "when": "{{ 0 < amount <= 50 }}", "then": "allow"}
LARGE = {
    "tool": "issue_refund",
    "when": "{{ amount > 500 }}",
    "then": {"role": "finance", "quorum": 2},
}
HUGE = {"tool": "issue_*", "when": "{{ amount > 5000 }}", "then": "deny"}
DONE = {"text": "Done."}


def install(setup, *rules):
    """Returns a function that gives what the till has done."""
    setup.config["tools"] = {"rules": list(rules)}
    plugins = setup.home / "plugins"
    plugins.mkdir(exist_ok=True)
    (plugins / "till.py").write_text(PLUGIN)
    log = plugins / "till.txt"
    return lambda: [*map(json.loads, log.read_text().splitlines())] if log.exists() else []


def add_finance(harness):
    for name in ("fay", "gus"):
        roles = ["member", "approver", "finance"]
        harness.setup.config["people"][name] = {"slack": name.upper(), "roles": roles}


def refund(amount, order=7, **more):
    return "issue_refund", {"order": order, "amount": amount, **more}


async def ask(harness, model, *calls, user="ben", crew="assistant", **where):
    """Returns the card that waits in the request's thread, if one does."""
    model.script("assistant", Calls(*calls), DONE)
    root = await harness.say(user, f"run {crew} do it", **where)
    return next((one for one in harness.shown(root=root) if "Approve" in one.buttons), None)
