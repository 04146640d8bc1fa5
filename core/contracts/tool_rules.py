"""A rule for tool calls, as `tools.rules` and `hooks.rules` list them."""

from typing import Annotated, Literal

from pydantic import Field

from core.contracts.section import Section
from core.contracts.settings import PolicySettings


class ToolRule(Section):
    tool: str = Field(min_length=1, description="The tool's name. `*` matches anything.")
    when: str = Field("", description="A template over the call's arguments. Default: always.")
    then: Literal["allow", "deny"] | PolicySettings = Field(
        description="allow, deny, or an approval policy such as {role: finance, quorum: 2}."
    )
    per_day: Annotated[int, Field(ge=0)] | Literal["unlimited"] = Field(
        20, description="How many calls `allow` lets through in a day. Further ones ask."
    )
