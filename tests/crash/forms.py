"""Ben has one form filled in at a time, and Cho decides. None may arrive twice, or unapproved."""

import asyncio
import re
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle

from aiohttp import web

from tests.fakes.browsing import ORDER_FORM, acts, opens, results_in, writes

CREW = """
name: form_filler
description: Fills in a form.
steps: [{name: filler, prompt: Fill it in., tools: [browser_open, browser_act]}]
deliverable: {kind: REPORT, body: "{{ filler.text }}"}
"""
_TAP_AGAIN_AFTER = 4
_SECONDS_FOR_A_FORM = 40
_IN_DOUBT = "may have run already"


class FormTraffic:
    def __init__(self, site, chat, model, rng):
        self.site, self.chat, self.rng = site, chat, rng
        self.requests, self.figures = {}, Counter()
        self._refused, self._approved_at, self._tapped_at = set(), {}, {}
        self._trap, self._moments = None, cycle(("the site takes a form", "a form is approved"))
        site.page("/", ORDER_FORM)
        site.handle("/order", self._take)
        model.always("filler", self._fill)

    def connect(self, process):
        process.add_crew(CREW)
        process.config["network"] = {"allow": [self.site.address]}

    async def kill_at_next_form(self, member):
        """Between the other kills a process lives too briefly to get as far as a form."""
        await member.until_up()
        moment = next(self._moments)
        struck = asyncio.Event()
        self._trap = moment, member, struck
        with suppress(TimeoutError):
            await asyncio.wait_for(struck.wait(), _SECONDS_FOR_A_FORM)
        self._trap = None
        if struck.is_set():
            self.figures[f"further kills as {moment}"] += 1
            await member.until_dead()
            await member.start()

    def _reach(self, moment):
        if self._trap and self._trap[0] == moment:
            (_, member, struck), self._trap = self._trap, None
            member.strike()
            struck.set()

    async def _take(self, request):
        self._reach("the site takes a form")
        return web.Response(text="Thank you.")

    def _fill(self, call):
        ticket, results = re.findall(r"F\d{5}", call.text)[-1], results_in(call)
        if not results:
            return opens(self.site.url)
        if len(results) == 1:
            return acts(("type", "Name", ticket), ("click", "Order"))(call)
        return {"text": "That is all."}

    def _arrivals(self, ticket):
        return [seen for seen in writes(self.site) if ticket.encode() in seen.body]

    def _thread(self, ticket):
        return self.chat.thread(self.requests[ticket])

    @property
    def open(self):
        last = list(self.requests)[-1:]
        return [one for one in last if not any("Receipt " in p.text for p in self._thread(one))]

    async def keep_asking(self):
        while True:
            if not self.open:
                ticket = f"F{len(self.requests):05}"
                if self.requests and self.rng.random() < 0.25:
                    self._refused.add(ticket)
                await asyncio.shield(self._ask(ticket))
            await asyncio.sleep(self.rng.uniform(3, 6))

    async def _ask(self, ticket):
        text = f"run form_filler Order {ticket} at {self.site.url}"
        self.requests[ticket] = await self.chat.say("ben", text)

    async def keep_deciding(self):
        while True:
            await asyncio.sleep(0.1)
            for ticket in self.open:
                for post in self._thread(ticket):
                    due = time.monotonic() - self._tapped_at.get(post, 0) > _TAP_AGAIN_AFTER
                    if "Approve" in post.buttons and due and self.chat.listening:
                        await self._decide(ticket, post)

    async def _decide(self, ticket, post):
        is_form = "Submit 1 form" in post.text
        # Told that it may have left, she asks the site. Any other card she approves unchecked.
        warned = _IN_DOUBT in post.text or "may have been sent" in post.text
        refuses = self._arrivals(ticket) if warned else is_form and ticket in self._refused
        if is_form and not refuses:
            self._approved_at.setdefault(ticket, len(self.site.requests))
        self._tapped_at[post] = time.monotonic()
        await self.chat.press("cho", post, post.buttons["Reject" if refuses else "Approve"])
        if is_form and not refuses:
            await asyncio.sleep(self.rng.uniform(0, 0.5))
            self._reach("a form is approved")

    def problems(self):
        found = []
        for ticket in self.requests:
            texts, arrivals = [p.text for p in self._thread(ticket)], self._arrivals(ticket)
            before = self.site.requests[: self._approved_at.get(ticket)]
            if any(ticket.encode() in seen.body for seen in before):
                found.append(f"{ticket} was submitted without its approval.")
            if len(arrivals) != (ticket not in self._refused):
                found.append(f"{ticket} was submitted {len(arrivals)} times.")
            if (receipts := sum("Receipt " in text for text in texts)) != 1:
                found.append(f"{ticket} got a receipt {receipts} times.")
            self.figures["forms submitted"] += len(arrivals)
            self.figures["forms rejected"] += ticket in self._refused
            self.figures["browser calls cut off by a kill"] += sum(_IN_DOUBT in t for t in texts)
        return found
