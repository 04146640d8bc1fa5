"""Whether each trigger could take an event, and whether a sender can reach it."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from core.base.errors import Refusal
from core.base.webhook_signatures import signature_check
from core.contracts.addresses import Address
from core.contracts.channels import current_address
from core.contracts.checks import Finding, Verdict, explained
from core.contracts.triggers import Trigger
from core.missions.start import find_crew
from core.outbox.health import why_unreachable
from crews.validation import template_problems
from gateway.wiring import Gateway
from storage.transaction import Transaction

_CONDITION = "Write a condition, as in \"{{ action == 'opened' }}\"."
# What such a secret looks like. Another one is most likely the API key from the same page.
_USUAL = {
    "stripe": (r"whsec_\S+", "Copy the endpoint's signing secret, which starts with whsec_."),
    "slack": (r"(?!xox|xapp-).+", "Copy the Signing Secret from the app's Basic Information."),
}


def check_triggers(gateway: Gateway, tx: Transaction) -> Iterator[Finding]:
    for name, trigger in gateway.config.triggers.items():
        id, url = f"triggers.{name}", f"{gateway.web.base_url}/hooks/{quote(name)}"
        problems = [
            *_secret_problems(
                f"{id}.secret", trigger, gateway.env.get(trigger.secret_variable, "")
            ),
            *_when_problems(f"{id}.when", trigger.when),
            *_chat_problems(id, gateway, tx, trigger),
        ]
        yield from problems or [Finding(id, Verdict.OK, f"POST {url} starts {trigger.crew}.")]
    if gateway.config.triggers and not gateway.web.public_url:
        yield Finding(
            "triggers",
            Verdict.WARNING,
            "The gateway has no public URL, so a sender on the internet cannot reach a trigger.",
            "Put it behind an HTTPS proxy, and set COUNTERSIGN_PUBLIC_URL to that address.",
        )


def _secret_problems(id: str, trigger: Trigger, secret: str) -> Iterator[Finding]:
    try:
        signature_check(trigger.signature, secret)
    except ValueError as error:
        yield explained(id, f"{trigger.secret_variable} {error}.")
        return
    form, remedy = _USUAL.get(trigger.signature, (".*", ""))
    if not re.fullmatch(form, secret, re.DOTALL):
        cause = f"{trigger.secret_variable} does not look like a signing secret."
        yield Finding(id, Verdict.FAILED, cause, remedy)


def _when_problems(id: str, when: str) -> Iterator[Finding]:
    if "{{" in when or "{%" in when:
        for _, problem in template_problems(when)[:1]:
            yield Finding(id, Verdict.FAILED, f"Its when {problem}".strip(), _CONDITION)
    elif when.strip().lower() not in ("", "true", "false"):
        yield Finding(id, Verdict.FAILED, "Its when has no braces, so it is only text.", _CONDITION)


def _chat_problems(
    id: str, gateway: Gateway, tx: Transaction, trigger: Trigger
) -> Iterator[Finding]:
    chat = current_address(tx, Address.parse(trigger.to))
    try:
        find_crew(gateway.ctx, tx, trigger.crew, chat)
    except Refusal as refusal:
        yield explained(f"{id}.crew", refusal)
    if reason := why_unreachable(gateway.ctx, tx, chat):
        yield explained(f"{id}.to", reason, Verdict.WARNING)
