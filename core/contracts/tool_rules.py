"""Rules for tool calls, as `tools.rules` and `hooks.rules` list them."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from core.base.conditions import checked_condition
from core.contracts.section import Duration, Section
from core.contracts.settings import PolicySettings


class ToolRule(Section):
    tool: str = Field(min_length=1, description="The tool's name. `*` matches anything.")
    when: Annotated[str, AfterValidator(checked_condition)] = Field(
        "", description="A template over the call's arguments. Default: always."
    )
    then: Literal["allow", "deny"] | PolicySettings = Field(
        description="allow, deny, or an approval policy such as {role: finance, quorum: 2}."
    )
    per_day: Annotated[int, Field(ge=0)] | Literal["unlimited"] = Field(
        20, description="How many calls `allow` lets through in a day. Further ones ask."
    )


class StandingSettings(Section):
    lasts: Duration = Field(
        timedelta(days=7), ge=timedelta(minutes=5), description="From when it is proposed."
    )
    per_day: int = Field(
        20, ge=0, description="The calls that one covers in a day. 0 switches them all off."
    )


class ToolRules(Section):
    """The part of `tools` that the gate reads. On a shared database it is the leader's."""

    gated: tuple[str, ...] = Field(
        (), description="Further tools whose every call needs an approval. `*` matches anything."
    )
    rules: tuple[ToolRule, ...] = Field(
        (), description="Allow, deny or ask for more, by a call's arguments."
    )
    standing: StandingSettings = Field(
        default_factory=StandingSettings.model_construct,
        description="The limits of new standing approvals.",
    )

    def always_gates(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.gated)
