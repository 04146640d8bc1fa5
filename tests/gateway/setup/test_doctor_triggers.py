"""`doctor` finds what would keep a trigger from working."""

from tests.fakes.webhooks import SECRET, trigger
from tests.gateway.setup.test_doctor import examine


async def test_each_mistake_of_a_trigger_is_named(home):
    home.env |= {"HOOK_SECRET": SECRET, "API_KEY": "sk_live_0123456789abcdefgh"}
    home.config["triggers"] = {
        "a": trigger(secret_variable="GONE", crew="asistant"),
        "b": trigger("standard", secret_variable="API_KEY", when="{{ action == }}"),
        "c": trigger("stripe", secret_variable="API_KEY", when="action == 'opened'"),
        "d": trigger(when="{{ action | shout }}"),
    }
    expected = {
        "triggers.a.secret": "GONE is not set",
        "triggers.a.crew": "no crew named asistant",
        "triggers.b.secret": "not a Standard Webhooks secret",
        "triggers.b.when": "not a valid template",
        "triggers.c.secret": "starts with whsec_",
        "triggers.c.when": "has no braces",
        "triggers.d.when": "uses shout",
    }

    found = await examine(home, failed=expected)

    assert [id for id, words in expected.items() if words not in found[id]] == []
    assert found["triggers.a.to"].startswith("WARNING Slack is switched off")
    assert "COUNTERSIGN_PUBLIC_URL" in found["triggers"]


async def test_a_sound_trigger_shows_its_address(home, fakes):
    home.connect(fakes["slack"])
    home.env |= {"HOOK_SECRET": SECRET, "COUNTERSIGN_PUBLIC_URL": "https://shop.example/cs"}
    home.config["triggers"] = {"paid": trigger("stripe", when="{{ data.object.amount > 5 }}")}

    found = await examine(home)

    assert [said for id, said in found.items() if id.startswith("triggers")] == [
        "OK POST https://shop.example/cs/hooks/paid starts assistant. "
    ]
