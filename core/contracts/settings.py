"""The part of config.yaml that core reads."""

from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    model_validator,
)

from core.base.i18n import ENGLISH, languages
from core.base.urls import names_a_server
from core.base.wording import listing
from core.contracts.addresses import EMAIL, NOTIFY
from core.contracts.chat import Capabilities
from core.contracts.mailbox import Mailbox
from core.contracts.section import AddressText, Duration, OneOrMore, Section, Words
from storage.statuses import ApprovalKind

KINDS = tuple(
    kind
    for kind in ApprovalKind
    if kind not in (ApprovalKind.TOOL_CALL, ApprovalKind.FORM_ACTION, ApprovalKind.STANDING)
)

ApprovalKindName = Literal[
    "EMAIL_DRAFT",
    "TRADE_SIMULATION",
    "REPORT_EXPORT",
    "FOLLOW_UP",
    "FORM_ACTION",
    "TOOL_CALL",
    "MEMORY",
    "SKILL",
    "KNOWLEDGE",
    "EXTERNAL",
]


def webhook_url(text: str) -> str:
    """Raises `ValueError`, which does not quote the URL, since that may hold a secret."""
    plain = text.isascii() and text.isprintable() and " " not in text
    if not (plain and names_a_server(text)) or len(text) > 2000:
        raise ValueError("that is not a web address. Write it as https://hooks.example/approved")
    if "@" in urlsplit(text).netloc:
        raise ValueError("leave the user name and password out of the address")
    return text


def _kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"{name!r} cannot trigger an effect. Use one of {', '.join(KINDS)}")
    return name


class EffectSettings(Section):
    """With both `crews` and `kinds`, both must match."""

    crews: Words = Field((), description="Crews whose approved result triggers it.")
    kinds: Annotated[tuple[Annotated[str, AfterValidator(_kind)], ...], OneOrMore] = Field(
        (), description="Approval kinds that trigger it."
    )
    webhook: Annotated[str, AfterValidator(webhook_url)] | None = Field(
        None, description="Gets a signed POST. Cards show this URL, so keep secrets out of it."
    )
    post_to: AddressText | None = Field(None, description="A chat that gets the approved content.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.webhook) == bool(self.post_to):
            raise ValueError("give either webhook or post_to, and not both")
        if not (self.crews or self.kinds):
            raise ValueError("name the crews or the kinds that trigger it")
        return self


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        from difflib import get_close_matches
        from zoneinfo import available_timezones

        nearest = get_close_matches(name, available_timezones(), 1, 0.5) or ["Europe/Berlin"]
        raise ValueError(f"{name!r} is not a time zone. Did you mean {nearest[0]}?") from None
    return name


def _known_language(name: str) -> str:
    if name not in languages():
        raise ValueError(f"{name!r} is not a language here. Use {listing(languages(), 'or')}")
    return name


Zone = Annotated[str, AfterValidator(_known_zone)]
Language = Annotated[str, AfterValidator(_known_language)]


class Team(Section):
    name: str = Field("", description="The company or team that the bot writes for.")
    about: str = Field("", description="A sentence or two on what it does.")
    signature: str = Field("", description="Ends its letters. `{name}` is the person who asked.")
    language: Language = Field(ENGLISH, description="Of its documents, and of the bot by default.")


class PersonSettings(Section):
    """Every other key is a platform's name, with the person's user id there."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Words] = Field(init=False)

    roles: Words = Field(("member",), description="member, approver, admin, or roles of your own.")
    name: str | None = Field(None, description="The name on cards. Default: the key, capitalised.")
    timezone: Zone | None = Field(None, description="For this person's schedules and deadlines.")
    language: Language | None = Field(None, description="The bot's, in their direct chats.")
    local: bool = Field(False, description="The terminal and its sign-in link act as this person.")

    @property
    def accounts(self) -> list[str]:
        listed = self.__pydantic_extra__.items()
        return [
            f"{platform}:{user.strip().lower() if platform == EMAIL else user.strip()}"
            for platform, users in listed
            for user in users
        ]


class PolicySettings(Section):
    """What is left out comes from `approvals.default`."""

    role: str = Field("approver", description="Who may decide.")
    quorum: int = Field(1, ge=1, description="How many different people must approve.")
    self_approval: bool = Field(True, description="false bars the requester and every editor.")
    expires: Duration = Field(timedelta(days=7), description="How long a card stays open.")
    remind: Duration = Field(timedelta(days=1), description="Time between reminders; 0s for none.")
    notify: Literal["mention", "dm", "none"] = Field(
        "mention", description="How those who may decide hear of a card."
    )
    escalate_to: str | None = Field(None, description="A second role that may decide later.")
    escalate_after: Duration = Field(timedelta(days=2), description="When that role joins in.")


Policies = dict[Literal["default"] | ApprovalKindName, PolicySettings]


class ChannelSettings(Section):
    listen: Literal["mention", "all"] = Field("mention", description="all: triage every message.")
    members: Literal["listed", "everyone"] = Field(
        "listed", description="everyone: anyone but guests may ask here, but not approve."
    )
    confirm: bool = Field(False, description="Show triage's proposal with a Start button.")
    crews: Words | None = Field(None, description="The crews that work here. Default: all.")
    language: Language | None = Field(None, description="The bot's here. Default: the team's.")
    instructions: str = Field("", description="Given to triage and to every agent.")
    approvals_to: AddressText | None = Field(None, description="Also gets a copy of each card.")
    approvals: Policies = Field({}, description="Tightens the approval policies here.")


class Budgets(Section):
    mission: Decimal = Field(Decimal(1), ge=0, description="US dollars for one mission.")
    day: Decimal = Field(Decimal(20), ge=0, description="US dollars for one day.")
    month: Decimal = Field(Decimal(200), ge=0, description="US dollars for one month.")
    mission_tokens: int = Field(500_000, ge=0, description="For models with no known price.")
    day_tokens: int = Field(10_000_000, ge=0, description="For models with no known price.")
    month_tokens: int = Field(100_000_000, ge=0, description="For models with no known price.")
    outsider: Decimal = Field(
        Decimal(5), ge=0, description="US dollars a day for each mailbox and each trigger."
    )
    outsider_tokens: int = Field(2_500_000, ge=0, description="For models with no known price.")


class Delivery(Section):
    pace: bool = Field(True, description="false: do not slow down ahead of the platforms' limits.")


class SmsRules(Section):
    reply_codes: bool = Field(
        False, description="true: a code by SMS approves or rejects, though a number can be forged."
    )


class Limits(Section):
    message_characters: int = Field(60_000, ge=1, description="One message with its quotes.")
    file_megabytes: int = Field(20, ge=1, description="One attached file.")
    mail_megabytes: int = Field(30, ge=1, description="One incoming mail, with its files.")
    files: int = Field(10, ge=0, description="Files in one request.")
    requests_per_minute: int = Field(240, ge=1, description="For each person.")
    outsider_requests_per_hour: int = Field(
        60, ge=1, description="The work that one mailbox or one trigger may start."
    )
    concurrency: int = Field(64, ge=1, description="Jobs that run at once in one process.")


class Privacy(Section):
    mask_contacts: bool = Field(
        False, description="Hide e-mail addresses and phone numbers from the model."
    )


class Bots(Section):
    allow: Words = Field((), description="Bots that may ask, each as PLATFORM:USER.")
    turns: int = Field(5, ge=1, description="Their messages in one chat, with no person between.")


class ScheduleRules(Section):
    shortest_interval: Duration = Field(timedelta(minutes=5), description="Between two runs.")
    per_person: int = Field(20, ge=0, description="Schedules that one person may keep.")
    stale_after: Duration = Field(timedelta(hours=6), description="A later run is skipped.")
    pause_after: int = Field(3, ge=1, description="Failures in a row that pause a schedule.")


class GoalRules(Section):
    budget: Decimal = Field(Decimal(5), ge=0, description="US dollars for one goal, in all.")
    tokens: int = Field(2_500_000, ge=0, description="For models with no known price.")
    lasts: Duration = Field(timedelta(days=60), description="Unless the goal names its own end.")
    per_person: int = Field(20, ge=0, description="Goals that one person may keep open.")


class Retention(Section):
    content: Duration | None = Field(
        None, description="Erase a mission's content this long after it ended. Default: never."
    )
    posts: Duration = Field(timedelta(days=90), description="Keep our copies of sent posts.")
    jobs: Duration = Field(timedelta(days=30), description="Keep finished jobs.")


class MemoryRules(Section):
    scope_characters: int = Field(8000, ge=1, description="For one person, channel or the team.")
    unused_after: Duration = Field(timedelta(days=90), description="Then hygiene names a memory.")
    propose: bool = Field(True, description="false: never propose a memory after a mission.")


class NotifySettings(Section):
    url_variable: str = Field(min_length=1, description="The variable that holds its Apprise URL.")


class Rules(Section):
    timezone: Zone | None = Field(None, description="The team's time zone. Default: the host's.")
    team: Team = Field(default_factory=Team.model_construct)
    people: dict[str, PersonSettings] = Field({}, description="One person, several platforms.")
    channels: dict[AddressText, ChannelSettings] = Field({}, description="Settings by address.")
    approvals: Policies = Field({}, description="`default`, and a policy for each approval kind.")
    after_approval: dict[str, EffectSettings] = Field(
        {}, description="Webhooks and posts that an approval triggers, each under a name."
    )
    mail: dict[str, Mailbox] = Field({}, description="The team's mailboxes, each under a name.")
    notify: dict[str, NotifySettings] = Field({}, description="One-way reports, at `notify:NAME`.")
    budgets: Budgets = Field(default_factory=Budgets.model_construct)
    delivery: Delivery = Field(default_factory=Delivery.model_construct)
    sms: SmsRules = Field(default_factory=SmsRules.model_construct)
    limits: Limits = Field(default_factory=Limits.model_construct)
    privacy: Privacy = Field(default_factory=Privacy.model_construct)
    retention: Retention = Field(default_factory=Retention.model_construct)
    memory: MemoryRules = Field(default_factory=MemoryRules.model_construct)
    bots: Bots = Field(default_factory=Bots.model_construct)
    schedules: ScheduleRules = Field(default_factory=ScheduleRules.model_construct)
    goals: GoalRules = Field(default_factory=GoalRules.model_construct)


class Settings(Rules):
    """The rules of config.yaml, with what the environment and the host add to them."""

    team_zone: ZoneInfo | None
    """Set if config.yaml or the host names one."""
    platforms: Mapping[str, Capabilities]
    switched_on: frozenset[str]
    allowed: frozenset[str]
    """The accounts on the allow-lists, each as PLATFORM:USER."""
    base_url: str
    links_are_public: bool
    trusted_hosts: tuple[str, ...]

    @property
    def usable_platforms(self) -> list[str]:
        """Those that an address may name. Two of them exist only by config.yaml."""
        unset = {EMAIL: not self.mail, NOTIFY: not self.notify}
        return [name for name in self.platforms if not unset.get(name)]

    @property
    def zone(self) -> ZoneInfo:
        return self.team_zone or ZoneInfo("UTC")
