"""Everything that someone can get out of an `AppHarness`, by each door, as text to search."""

import io
import re
import zipfile
from dataclasses import replace
from html import unescape

from core.people.identity import Actor, Scope, person_by_handle
from core.people.tokens import create_token
from gateway.web.app import build_app
from tests.fakes.browser import Visitor
from tests.fakes.bundles import unpacked
from tests.fakes.command import run


def text_in(data):
    files = unpacked(data).values() if zipfile.is_zipfile(io.BytesIO(data)) else [data]
    return "\n".join(file.decode(errors="replace") for file in files)


class Doors:
    def __init__(self, harness):
        self.harness = harness
        self._app = build_app(harness.gateway)

    def posts(self, **where):
        """With their files."""
        posts = self.harness.shown(**where)
        with self.harness.ctx.db.snapshot() as tx:
            files = [text_in(tx.load(file.blob)) for post in posts for file in post.card.files]
        return "\n".join([*(post.text for post in posts), *files])

    async def chat(self, name, to, *messages):
        first = await self.harness.say(name, messages[0], to=to)
        roots = [first, *[await self.harness.say(name, text, to=to) for text in messages[1:]]]
        return self.posts(root=tuple(roots))

    async def pages(self, name, *paths, following="/missions/|/approvals/|/r/"):
        """Those pages and all that they lead to. With no name, signed out."""
        visitor = Visitor(self.harness, self._app)
        if name:
            await visitor.sign_in(name)
        waiting, texts = list(paths), {}
        while waiting:
            if (path := waiting.pop()) not in texts:
                texts[path] = text_in((await visitor.get(path)).content)
                links = re.findall(rf'href="((?:{following})[^"#]*)', texts[path])
                waiting += map(unescape, links)
        # A search's own words are shown in its box.
        return re.sub(r'value="\w+"|q=\w+', "", "\n".join(texts.values()))

    async def api(self, name, *paths):
        def create(ctx, tx):
            person = person_by_handle(ctx, tx, name)
            maker = Actor(person=replace(person, roles=frozenset({"admin"})), door="terminal")
            return create_token(ctx, tx, maker, f"t{tx.api_tokens.count()}", [Scope.READ])

        headers = {"Authorization": f"Bearer {await self.harness.ctx.write(create)}"}
        client = Visitor(self.harness, self._app)
        answers = [await client.get(f"/api/v1/{path}", headers=headers) for path in paths]
        return "\n".join(text_in(answer.content) for answer in answers)

    async def terminal(self, name, *lines):
        """With what a command writes to out.zip."""
        setup, texts = self.harness.setup, []
        for key, entry in setup.config["people"].items():
            entry["local"] = key == name
        for line in lines:
            texts.append((await run(setup, *line.split())).out)
            if (out := setup.home.parent / "out.zip").exists():
                texts.append(text_in(out.read_bytes()))
                out.unlink()
        return "\n".join(texts)
