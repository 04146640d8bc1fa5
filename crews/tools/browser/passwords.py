"""Keeps stored passwords out of the browser.

A page gets a random stand-in, and the password takes its place in the request to the login's own
site. So no script, picture or remote browser ever has it.
"""

import html
import json
import re
import secrets
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from html.entities import codepoint2name
from urllib.parse import quote_plus

from core.contracts.tools import ToolFailed
from crews.tools.browser.requests import Request, site_of
from crews.tools.browser.settings import Login
from crews.tools.web.guard import web_url

SHORTEST = 8
HIDDEN = "********"


def password_of(name: str, login: Login, env: Mapping[str, str]) -> str:
    password = env.get(login.password_variable, "")
    if len(password) < SHORTEST:
        # A shorter one could not be told from a page's own words.
        problem = f"has fewer than {SHORTEST} characters" if password else "is not set"
        raise ToolFailed(
            f"{login.password_variable} {problem}. Set it in .env to the password of the login "
            f"{name}, of {SHORTEST} characters or more."
        )
    return password


class Credential:
    def __init__(self, name: str, login: Login, env: Mapping[str, str]) -> None:
        self.name, self.user, self.site = name, login.user, site_of(web_url(login.site))
        self._password = password_of(name, login, env)
        # Of the kinds of character that forms ask for, and its base64 needs no escaping.
        self.stand_in = f"Aa1{secrets.token_hex(6)}"
        self._plain = self.stand_in.encode()
        self._encoded = b64encode(self._plain)
        self._spellings = _spellings(self._password)

    def count_in(self, data: bytes) -> int:
        return data.count(self._plain) + data.count(self._encoded)

    def is_misplaced_in(self, request: Request) -> bool:
        elsewhere = request.site != self.site and self.count_in(request.body)
        return bool(elsewhere or self.count_in(request.url.raw_path))

    def named_in(self, data: bytes) -> bytes:
        label = f"[stored for {self.name}]".encode()
        return data.replace(self._plain, label).replace(self._encoded, label)

    def put_into(self, request: Request) -> Request:
        if request.site != self.site:
            return request
        plain, encoded = self._password, b64encode(self._password.encode()).decode()
        kind = request.content_type.get_content_type()
        if "json" in kind or request.body.lstrip().startswith((b"{", b"[")):
            plain = json.dumps(plain)[1:-1]
        elif "xml" in kind:
            plain = html.escape(plain)
        elif kind == "application/x-www-form-urlencoded":
            plain, encoded = quote_plus(plain), quote_plus(encoded)
        body = request.body.replace(self._plain, plain.encode())
        return replace(request, body=body.replace(self._encoded, encoded.encode()))

    def hidden_in(self, data: bytes) -> bytes:
        """For a site that sends the password back."""
        return self._spellings.sub(HIDDEN.encode(), data)


def _spellings(password: str) -> re.Pattern[bytes]:
    raw = password.encode()
    whole = [raw.hex().encode()]
    for before in range(3):
        # Inside a longer text, the first and last letters depend on the neighbours.
        end = (before + len(raw)) * 4 // 3
        middle = b64encode(bytes(before) + raw)[(0, 2, 3)[before] : end]
        whole += [middle, middle.translate(bytes.maketrans(b"+/", b"-_"))]
    by_letter = b"".join(map(_letter, password))
    return re.compile(b"|".join([by_letter, *map(re.escape, whole)]), re.IGNORECASE)


def _letter(letter: str) -> bytes:
    """As it is, or escaped for a URL, HTML or a script."""
    code = ord(letter)
    percent = "".join(f"%{byte:02x}" for byte in letter.encode())
    quoted = json.dumps(letter)[1:-1]
    forms = [percent, percent.replace("%", "%25"), quoted, html.escape(quoted)]
    forms += [f"&#{code};", f"&#{code:03};", f"&#x{code:x};", f"\\u{code:04x}", f"\\x{code:02x}"]
    forms += [f"&{codepoint2name[code]};"] if code in codepoint2name else []
    forms += {" ": ["+"], "'": ["&apos;", "\\'"], "/": ["\\/"]}.get(letter, [])
    spelled = {form.encode() for form in (*forms, letter)} | {letter.encode("latin-1", "replace")}
    return b"(?:%b)" % b"|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
