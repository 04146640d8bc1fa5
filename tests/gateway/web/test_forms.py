import random
from urllib.parse import parse_qsl, urlencode

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from gateway.web.forms import LONGEST_FORM, read_form


async def read(body):
    async def receive():
        return {"type": "http.request", "body": body}

    headers = [(b"content-type", b"application/x-www-form-urlencoded; charset=UTF-8")]
    return (await read_form(Request({"type": "http", "headers": headers}, receive))).multi_items()


async def test_a_form_is_read_as_the_standard_library_reads_it():
    dice = random.Random(1)
    texts = ["".join(dice.choices("a +%&=ä€🚲\n", k=dice.randrange(9000))) for _ in range(40)]
    whole = urlencode([("text", text) for text in texts])
    broken = ["".join(dice.choices("%%a4+=&", k=60)) for _ in range(200)]

    for body in (whole, *broken):
        assert await read(body.encode()) == parse_qsl(body, keep_blank_values=True)


@pytest.mark.parametrize("body", [b"&" * 1000, b"a" * (LONGEST_FORM + 1)], ids=["fields", "size"])
async def test_a_form_that_is_too_large_is_refused_before_it_is_parsed(body):
    with pytest.raises(HTTPException, match="413"):
        await read(body)
