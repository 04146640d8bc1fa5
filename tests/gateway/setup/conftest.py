"""The platforms' fakes, with the calls that only `setup` and `doctor` make."""

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.discord.world import BOT, GUILD
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram


class Telegram(FakeTelegram):
    def __init__(self):
        super().__init__()
        self._methods["getWebhookInfo"] = lambda given: {
            "url": "https://other.example/hook/its-secret" if self.webhook else "",
            "has_custom_certificate": False,
            "pending_update_count": len(self.updates.unconfirmed),
        }


class Discord(FakeDiscord):
    permissions = 309237746752
    """None when the bot is in no server."""
    interactions_url = None

    def routes(self, router):
        router.add_get("/api/v10/oauth2/applications/@me", self._guarded(self._own_application))
        router.add_get("/api/v10/users/@me/guilds", self._guarded(self._own_servers))
        super().routes(router)

    async def _own_application(self, request):
        flags = 1 << 19 if self.gateway.content_intent else 0
        return {"id": BOT, "flags": flags, "interactions_endpoint_url": self.interactions_url}

    async def _own_servers(self, request):
        server = {"id": GUILD, "name": "Bike shop", "permissions": str(self.permissions)}
        return [] if self.permissions is None else [server]


@pytest.fixture
async def fakes():
    """By name, and not yet known to any gateway."""
    async with FakeSlack() as slack, Telegram() as telegram, Discord() as discord:
        yield {fake.platform: fake for fake in (slack, telegram, discord)}


@pytest.fixture
def home(offline_gateway, fakes):
    """No browser and no sandbox are on its path, which spares each check their start."""
    offline_gateway.env["PATH"] = str(offline_gateway.home / "no-programs")
    return offline_gateway
