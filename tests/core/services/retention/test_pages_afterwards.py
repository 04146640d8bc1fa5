import re
from html import unescape

from core.contracts.events import Quote
from core.services.retention.erasure import erase, select
from gateway.demo import load_demo, remove_demo
from gateway.web.app import build_app
from tests.fakes.browser import Visitor
from tests.fakes.history import LOOKUP, actor, decide, drafted

WORD = "quokkaburg"


async def crawl(visitor):
    """The text of each page that links lead to. Of those that differ only by a query, two."""
    pages, waiting, seen = {}, ["/"], {"/"}
    while waiting:
        path = waiting.pop()
        response = await visitor.get(path)
        assert response.status_code == 200, path
        pages[path] = response.text
        for link in map(unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', response.text)):
            alike = sum(other.split("?")[0] == link.split("?")[0] for other in seen)
            if link not in seen and alike < 2 and not link.startswith(("/tools/", "/crews/")):
                seen.add(link)
                waiting.append(link)
    return pages


async def test_every_link_leads_to_a_page_after_an_erasure_and_the_demos_removal(harness, model):
    harness.setup.add_crew(LOOKUP)
    harness.setup.config["memory"] = {"propose": False}
    await harness.start()
    ctx, ana = harness.ctx, actor(harness)
    await load_demo(ctx, ana)
    model.always("writer", {"subject": f"To {WORD}", "body": f"Dear {WORD}."})
    mission = await drafted(harness, WORD, crew="lookup")
    await decide(harness, mission, "Request changes", {"note": f"More {WORD}."})
    await decide(harness, mission)
    model.always("writer", {"subject": "Your return", "body": "Bring it in."})
    anas = await drafted(harness, by="ana", quotes=(Quote("Ben", f"I am from {WORD}"),))
    await decide(harness, anas)
    await harness.say("ben", f"remember I live in {WORD}", to="direct")
    await harness.tap("ben", harness.last(button="Approve"), "Approve")

    await erase(ctx, ana, await ctx.read(select, person="ben"))
    await remove_demo(ctx, ana)

    async with Visitor(harness, build_app(harness.gateway)) as visitor:
        pages = await crawl(await visitor.sign_in("ana"))
    assert {f"/missions/{mission}", f"/missions/{anas}", "/trust", "/inbox"} <= pages.keys()
    assert [path for path, text in pages.items() if WORD in text.lower()] == []
