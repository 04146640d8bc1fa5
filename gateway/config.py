"""Reads and checks config.yaml, and sets up the time zone and the clock."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import Field

from adapters import mail, notify
from adapters.models.settings import ModelsSettings, Price
from core.base.errors import BadSetting
from core.base.wording import listing
from core.base.yaml_file import load_model
from core.contracts.addresses import EMAIL, NOTIFY, Address
from core.contracts.hooks import HookSettings
from core.contracts.section import parse_duration
from core.contracts.settings import PersonSettings, Rules
from core.contracts.triggers import Trigger
from core.people.identity import ADMIN, APPROVER, MEMBER
from crews.tools.market.settings import MarketSettings
from crews.tools.settings import ToolsSettings
from crews.tools.web.settings import NetworkSettings
from gateway.misnamed import refuse_misnamed_files
from gateway.platforms import PLATFORMS
from storage.database import Clock


class Config(Rules):
    models: ModelsSettings = Field(default_factory=ModelsSettings.model_construct)
    prices: dict[str, Price] = Field({}, description="US dollars per million tokens, by model.")
    network: NetworkSettings = Field(default_factory=NetworkSettings.model_construct)
    market_data: MarketSettings = Field(default_factory=MarketSettings.model_construct)
    tools: ToolsSettings = Field(default_factory=ToolsSettings.model_construct)
    hooks: HookSettings = Field(default_factory=HookSettings.model_construct)
    triggers: dict[str, Trigger] = Field({}, description="Signed webhooks, at /hooks/NAME.")


def read_config(home: Path) -> Config:
    refuse_misnamed_files(home)
    path = home / "config.yaml"
    config = load_model(path, Config, "config.yaml") if path.exists() else Config()
    if mistakes := [*_people_mistakes(config), *_role_mistakes(config), *_address_mistakes(config)]:
        raise BadSetting("\n".join(f"config.yaml: {mistake}" for mistake in mistakes))
    return config


def _nearest(word: str, known: list[str]) -> str:
    close = get_close_matches(word.lower(), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Use {listing(known, 'or')}."


def _people_mistakes(config: Config) -> Iterator[str]:
    owners: dict[str, str] = {}
    accounts = {name: one.CAPABILITIES for name, one in PLATFORMS.items()}
    accounts[EMAIL] = mail.CAPABILITIES
    for key, entry in config.people.items():
        if ":" in key:
            yield f"people.{key} has a colon in its name. Put the id inside, as PLATFORM: USER."
        for name in entry.model_extra or {}:
            if name not in accounts:
                known = [*accounts, *PersonSettings.model_fields]
                yield f"people.{key}.{name} is not a setting. {_nearest(name, known)}"
        for account in entry.accounts:
            platform, _, user = account.partition(":")
            ids = accounts[platform].user_ids if platform in accounts else None
            if ids and not ids.matches(user, under_people=True):
                yield (
                    f"people.{key}.{platform} has {user!r}, which is not a user id. Write it like "
                    f"{ids.example!r}. The bot tells a stranger theirs, and `whoami` shows it."
                )
            if owners.setdefault(account, key) != key:
                yield f"people.{key} and people.{owners[account]} both have {account}. Keep one."
    if len(local := [key for key, entry in config.people.items() if entry.local]) > 1:
        yield f"people: {listing(local)} are each marked local. Only one person can be."


def _role_mistakes(config: Config) -> Iterator[str]:
    """Any word can be a role, so a typo would otherwise only show as a missing right."""
    scopes = [config.approvals, *(channel.approvals for channel in config.channels.values())]
    policies = [policy for scope in scopes for policy in scope.values()]
    known = {MEMBER, APPROVER, ADMIN} | {r for p in policies for r in (p.role, p.escalate_to) if r}
    for key, entry in config.people.items():
        for role in sorted(set(entry.roles) - known):
            if "," in role:
                yield f"people.{key}.roles needs brackets. Write it as [{role}]."
            elif near := get_close_matches(role.lower(), [MEMBER, APPROVER, ADMIN], 1, 0.88):
                yield f"people.{key}.roles has {role}. Did you mean {near[0]}?"


def chat_problem(text: str) -> str | None:
    address = Address.parse(text)
    if address.platform not in PLATFORMS:
        return f"{address.platform} is not a platform. {_nearest(address.platform, [*PLATFORMS])}"
    return PLATFORMS[address.platform].CAPABILITIES.address_problem(address)


def _address_mistakes(config: Config) -> Iterator[str]:
    addresses = {f"channels.{address}": address for address in config.channels}
    for address, channel in config.channels.items():
        if channel.approvals_to:
            addresses[f"channels.{address}.approvals_to"] = channel.approvals_to
    for name, effect in config.after_approval.items():
        if effect.post_to:
            addresses[f"after_approval.{name}.post_to"] = effect.post_to
    addresses |= {f"triggers.{name}.to": one.to for name, one in config.triggers.items()}
    for name, box in config.mail.items():
        if box.new_mail_to:
            addresses[f"mail.{name}.new_mail_to"] = box.new_mail_to
        if f"mail.{name}" in config.after_approval:
            yield f"after_approval.mail.{name} has the name of a mailbox. Choose another."
    for name in config.notify:
        if not notify.CAPABILITIES.chat_ids.matches(name):
            yield f"notify has {name!r}. Use only letters, digits, dots and dashes in its name."
    for key, text in addresses.items():
        platform, _, name = text.partition(":")
        if platform != NOTIFY:
            problem = chat_problem(text)
        elif key.endswith((".approvals_to", ".new_mail_to")):
            problem = "nobody can answer at a notify address. Name a chat."
        else:
            problem = None if name in config.notify else f"there is no notify.{name}. Add it."
        if problem:
            yield f"{key}: {problem}"
    for account in config.bots.allow:
        platform, _, user = account.partition(":")
        if not user:
            yield f"bots.allow has {account!r}. Write PLATFORM:USER, as `whoami` shows it."
        elif platform not in PLATFORMS:
            yield f"bots.allow: {platform} is not a platform. {_nearest(platform, [*PLATFORMS])}"


def allowed_accounts(env: Mapping[str, str]) -> frozenset[str]:
    return frozenset(f"{name}:{user}" for name in PLATFORMS for user in _allowed(name, env))


def _allowed(name: str, env: Mapping[str, str]) -> list[str]:
    variable = f"{name.upper()}_ALLOWED_USERS"
    users = [user for user in re.split(r"[,;\s]+", env.get(variable, "")) if user]
    for user in users:
        if not (ids := PLATFORMS[name].CAPABILITIES.user_ids).matches(user):
            raise BadSetting(
                f"{variable} has {user!r}, which is not a user id. List ids such as {ids.example}, "
                "with commas between them; the bot tells a stranger theirs."
            )
    return users


def team_zone(config: Rules) -> ZoneInfo | None:
    """The zone in config.yaml, or else the host's. None if the host names none."""
    if config.timezone:
        return ZoneInfo(config.timezone)
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name())
    except (LookupError, ValueError, TypeError, OSError):
        return None


def read_clock(env: Mapping[str, str]) -> Clock:
    try:
        offset = parse_duration(env.get("COUNTERSIGN_CLOCK_OFFSET", timedelta(0)))
    except ValueError as error:
        raise BadSetting(f"COUNTERSIGN_CLOCK_OFFSET: {error}.") from error
    return lambda: datetime.now(UTC) + offset
