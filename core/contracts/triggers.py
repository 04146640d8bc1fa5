"""The `triggers` section of config.yaml."""

from typing import Literal

from pydantic import Field

from core.contracts.section import AddressText, Section


class Trigger(Section):
    signature: Literal["github", "stripe", "slack", "standard"] = Field(
        description="How the sender signs its requests."
    )
    secret_variable: str = Field(
        min_length=1, description="The variable that holds the signing secret."
    )
    when: str = Field("", description="A template over the payload. Default: always.")
    crew: str = Field(description="The crew that it starts.")
    task: str = Field(min_length=1, description="What the crew is to do with the payload.")
    to: AddressText = Field(description="The chat that gets the result.")
