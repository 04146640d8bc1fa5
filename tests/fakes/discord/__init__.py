"""Discord's HTTP API and gateway on loopback, for the real discord.py."""

from tests.fakes.discord.people import FakeDiscord

__all__ = ["FakeDiscord"]
