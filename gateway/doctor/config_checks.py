"""Checks crews, plugins, skills, people, policies, and whether a gateway runs."""

import asyncio
import socket
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from core.base.errors import BadSetting
from core.base.wording import counted, listing
from core.contracts.checks import Finding, Verdict, explained
from core.contracts.context import AppContext
from core.outbox.health import noted_platforms
from core.people.identity import everyone
from core.receipts.keys import require_listed_key
from crews.loader import CrewStore
from crews.skills.store import SkillStore
from crews.tools.registry import Toolbox
from gateway.banner import settings_warnings
from gateway.config import Config
from gateway.wiring import Gateway
from storage.transaction import Transaction


def _findings(id: str, problems: Iterable[str], otherwise: str) -> list[Finding]:
    found = [explained(f"{id}.{number}", text) for number, text in enumerate(problems, 1)]
    return found or [Finding(id, Verdict.OK, otherwise)]


async def check_extensions(home: Path, env: Mapping[str, str], config: Config) -> list[Finding]:
    toolbox = Toolbox(home, env, config.tools, config.network, config.market_data)
    try:
        tools = await toolbox.all()
    finally:
        await toolbox.close()
    crews, skills = CrewStore(home / "crews", toolbox.may_exist), SkillStore(home / "skills")
    await asyncio.to_thread(crews.all)
    loaded = f"{counted(len(tools), 'tool')}, with those of plugins and MCP servers."
    return [
        *_findings("crews", crews.problems().values(), f"{counted(len(crews.all()), 'crew')}."),
        *_findings("tools", toolbox.problems, loaded),
        *_findings("skills", skills.problems().values(), f"{counted(len(skills.all()), 'skill')}."),
    ]


def check_rules(ctx: AppContext, tx: Transaction) -> list[Finding]:
    of_crews = ctx.services.crews.problems().values()
    problems = [problem for problem in settings_warnings(ctx, tx) if problem not in of_crews]
    return [
        *_findings("policies", problems, "Every approval policy can be met."),
        *_access(ctx, tx),
    ]


def _access(ctx: AppContext, tx: Transaction) -> Iterator[Finding]:
    people = everyone(ctx, tx)
    for name in sorted(ctx.settings.switched_on):
        if not any(person.user_on(name) for person in people):
            nobody = f"Nobody on {ctx.settings.platforms[name].title} has access yet."
            remedy = f"Run `countersign setup --admin-code`, or set {name.upper()}_ALLOWED_USERS."
            yield Finding(f"{name}.access", Verdict.WARNING, nobody, remedy)


def check_listed_key(ctx: AppContext, tx: Transaction) -> Finding | None:
    """None unless the key file disagrees with the keys that the database lists."""
    if not tx.signing_keys.first():
        return None
    if ctx.db.shared:
        try:
            require_listed_key(ctx, tx)
        except BadSetting as error:
            return explained("signing_key", error)
    elif not ctx.services.signer.path.exists():
        return Finding(
            "signing_key",
            Verdict.FAILED,
            f"{ctx.services.signer.path} is missing, though the gateway has had one.",
            "Restore it from a backup. If it is lost, the next start makes a new one, and "
            "earlier receipts need the old public key.",
        )
    return None


def check_process(ctx: AppContext, tx: Transaction, gateway: Gateway) -> Finding:
    web = gateway.web
    if gateway.is_running:
        if unheard := sorted(ctx.settings.switched_on - noted_platforms(ctx, tx)):
            titles = listing(ctx.settings.platforms[name].title for name in unheard)
            problem = f"The running gateway was started without {titles}."
            return Finding("gateway", Verdict.WARNING, problem, "Restart it.")
        return Finding("gateway", Verdict.OK, "A gateway is running.")
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        socket.create_server((web.host, web.port), family=family).close()
    except OSError:
        problem = f"No gateway is running, and one could not listen on {web.host}:{web.port}."
        remedy = "Set COUNTERSIGN_LISTEN to a free HOST:PORT."
        return Finding("gateway", Verdict.WARNING, problem, remedy)
    return Finding("gateway", Verdict.OFF, "No gateway is running.", "`countersign run` starts it.")
