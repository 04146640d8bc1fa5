"""Puts the parts together from the home folder and the environment."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from adapters import local, mail, notify
from adapters.models import build_models
from adapters.models.prices import configured_cost, published_cost
from adapters.speech import build_transcriber
from adapters.webhooks import HttpWebhooks
from core.base.errors import BadSetting
from core.base.masking import Masker
from core.base.signing import Signer
from core.base.wording import listing
from core.contracts.addresses import EMAIL, NOTIFY
from core.contracts.context import AppContext, Services
from core.contracts.models import Usage
from core.contracts.settings import Rules, Settings
from core.people.identity import TERMINAL, Actor, local_person
from crews.knowledge_folder import KnowledgeFolder
from crews.loader import CrewStore
from crews.skills.store import SkillStore
from crews.tools.registry import Toolbox
from crews.tools.terminal.folders import discard_work
from gateway.config import Config, allowed_accounts, read_clock, read_config, team_zone
from gateway.databases import passwords_in
from gateway.environment import (
    DATABASE_URL,
    GATEWAY_LOCK,
    WebAddress,
    home_folder,
    may_be_secret,
    read_environment,
    web_address,
)
from gateway.platforms import PLATFORMS, is_wanted
from gateway.upgrade import follow_settings, open_database
from storage.database import Clock
from storage.transaction import Transaction


@dataclass(frozen=True)
class Gateway:
    home: Path
    env: Mapping[str, str]
    config: Config
    web: WebAddress
    toolbox: Toolbox
    ctx: AppContext

    @property
    def lock_file(self) -> Path:
        """The lock on SQLite. A shared database holds its own."""
        return self.home / GATEWAY_LOCK

    @property
    def is_running(self) -> bool:
        """Some process holds the lock, and so runs jobs and sends the outbox."""
        return self.ctx.db.is_held(GATEWAY_LOCK)


def terminal_actor(ctx: AppContext, tx: Transaction) -> Actor:
    return Actor(person=local_person(ctx.settings, tx), door=TERMINAL)


def masker_for(env: Mapping[str, str], secrets: set[str], config: Config) -> Masker:
    named = [
        *config.models.key_variables,
        *(name for box in config.mail.values() for name in box.variables),
        *(trigger.secret_variable for trigger in config.triggers.values()),
        *config.tools.browser.variables,
        *(target.url_variable for target in config.notify.values()),
        *(header.env for header in config.network.headers.values()),
        *(
            name
            for mcp in config.tools.mcp.values()
            for name in mcp.variables
            if may_be_secret(name)
        ),
    ]
    return Masker(secrets | {env[name] for name in named if name in env} | passwords_in(env))


def assemble(
    clock: Clock | None = None, *, serving: bool = False, from_the_file: bool = False
) -> Gateway:
    """Raises `BadSetting`. Connects to nothing but the database.

    A process that is `serving` keeps a log, and waits for a database that is not up yet.
    `from_the_file` uses the home folder's SQLite database, whatever the environment says.
    """
    home = home_folder()
    env, secrets = read_environment(home)
    config, web = read_config(home), web_address(env)
    masker = masker_for(env, secrets, config)
    if serving:
        # It imports the code of every job, which most commands never run.
        from gateway.logs import start_logging

        # What is loaded by now stays, and a process that runs for months must collect the rest.
        gc.freeze()
        gc.set_threshold(5000)
        _give_back_large_blocks()
        start_logging(masker, env=env)
    if from_the_file:
        env.pop(DATABASE_URL, None)
    toolbox = Toolbox(home, env, config.tools, config.network, config.market_data)

    def price_of(model: str, usage: Usage) -> Decimal | None:
        price = config.prices.get(model)
        return configured_cost(price, usage) if price else published_cost("", model, usage)

    def clear_home(missions: Collection[str], quotes: Callable[[str], bool]) -> list[str]:
        from gateway.home_traces import discard_saved_case, traces_in

        for mission in missions:
            discard_saved_case(home, mission)
        return list(traces_in(home, quotes, in_use=DATABASE_URL not in env))

    async def reachable(host: str, port: int) -> list[str]:
        from crews.tools.web.guard import Guard

        return await Guard(config.network.allow).addresses(host, port)

    settings = Settings.model_construct(
        config.model_fields_set,
        **{name: getattr(config, name) for name in Rules.model_fields},
        team_zone=team_zone(config),
        platforms={name: platform.CAPABILITIES for name, platform in PLATFORMS.items()}
        | {local.PLATFORM: local.CAPABILITIES, EMAIL: mail.CAPABILITIES}
        | {NOTIFY: notify.CAPABILITIES},
        switched_on=frozenset(name for name in PLATFORMS if _is_on(name, env))
        | {name for name, given in ((EMAIL, config.mail), (NOTIFY, config.notify)) if given},
        allowed=allowed_accounts(env),
        base_url=web.base_url,
        links_are_public=bool(web.public_url),
        trusted_hosts=tuple(config.network.trusted),
    )
    services = Services(
        crews=CrewStore(
            home / "crews", toolbox.may_exist, config.models.named, config.tools.for_crews
        ),
        documents=KnowledgeFolder(home / "knowledge"),
        skills=SkillStore(home / "skills"),
        tools=toolbox,
        tool_rules=config.tools,
        models=build_models(env, config.models, config.prices),
        transcriber=build_transcriber(env),
        price_of=price_of,
        discard_work=lambda mission: discard_work(home, mission),
        clear_home=clear_home,
        webhooks=HttpWebhooks(reachable),
        mail=mail.MailServers(env),
        signer=Signer(home / "signing.key"),
        masker=masker,
    )
    db = open_database(home, env, clock or read_clock(env), wait=serving)
    if not serving:
        follow_settings(db, settings)
    ctx = AppContext(db=db, settings=settings, services=services)
    return Gateway(home, env, config, web, toolbox, ctx)


@asynccontextmanager
async def closing(gateway: Gateway) -> AsyncIterator[Gateway]:
    try:
        yield gateway
    finally:
        await gateway.toolbox.close()
        await gateway.ctx.services.models.close()
        gateway.ctx.db.close()


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def _is_on(name: str, env: Mapping[str, str]) -> bool:
    tokens = PLATFORMS[name].TOKENS
    missing = [token for token in tokens if token not in env]
    if missing and is_wanted(name, env):
        title = PLATFORMS[name].CAPABILITIES.title
        raise BadSetting(f"{missing[0]} is not set. {title} needs {listing(tokens)}.")
    return not missing


def _give_back_large_blocks() -> None:
    """By default, each thread that has once handled a large file keeps that much memory."""
    import ctypes

    trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
    # Only glibc has the habit, and the function.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 4 << 20)
        mallopt(mmap_threshold, 1 << 20)
        # What one thread has freed then serves the others too.
        mallopt(most_arenas, 1)
