"""Slack's Web API and Socket Mode, on loopback."""

from tests.fakes.slack.workspace import FakeSlack

__all__ = ["FakeSlack"]
