import re
from html import unescape

from core.retention.erasing import erase, select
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


async def test_every_link_leads_to_a_page_after_an_erasure_and_the_demos_removal(office, model):
    office.setup.add_crew(LOOKUP)
    office.setup.config["memory"] = {"propose": False}
    await office.start()
    desk, ana = office.desk, actor(office)
    await load_demo(desk, ana)
    model.always("writer", {"subject": f"To {WORD}", "body": f"Dear {WORD}."})
    mission = await drafted(office, WORD, crew="lookup")
    await decide(office, mission, "Request changes", {"note": f"More {WORD}."})
    await decide(office, mission)
    await office.say("ben", f"remember I live in {WORD}", to="direct")
    await office.tap("ben", office.last(button="Approve"), "Approve")

    await erase(desk, ana, await desk.read(select, person="ben"))
    await remove_demo(desk, ana)

    async with Visitor(office, build_app(office.gateway)) as visitor:
        pages = await crawl(await visitor.sign_in("ana"))
    assert {f"/missions/{mission}", "/trust", "/inbox"} <= pages.keys()
    assert [path for path, text in pages.items() if WORD in text.lower()] == []
