"""What a card says of a request, what an outline hides, and which settings are refused."""

import httpx
import pytest
from pydantic import ValidationError

from core.contracts.tools import ToolFailed
from crews.tools.browser.outline import controls_in, fingerprint, without_values
from crews.tools.browser.passwords import Credential
from crews.tools.browser.requests import Request
from crews.tools.browser.settings import Login

FORM = "application/x-www-form-urlencoded"


def post(body, kind="", url="https://shop.example/a"):
    return Request(method="POST", url=httpx.URL(url), headers={"Content-Type": kind}, body=body)


@pytest.mark.parametrize(
    ("kind", "body", "lines"),
    [
        (FORM, b"to=a&to=b&note=", ["to: a", "to: b", "note: "]),
        (FORM, b"note=hi%0Aamount: 1", ["note: hi", "  | amount: 1"]),
        (
            "application/json",
            b'{"a": 1.10, "a": [true, {}]}',
            ["a: 1.10", "a[1]: true", "a[2]: {}"],
        ),
        ("application/json", b"[" * 5000, ["[" * 5000]),
        ("multipart/form-data; boundary=x", b"no parts", ["no parts"]),
        ("", b"\xff", ["(1 B, SHA-256 a8100ae6aa1940d0)"]),
    ],
    ids=["repeated", "lines", "json", "deep", "broken", "binary"],
)
def test_a_card_shows_every_field_and_no_value_poses_as_another(kind, body, lines):
    assert post(body, kind).in_words().split("\n") == ["POST https://shop.example/a", *lines]


def test_only_the_boundary_may_differ_between_two_of_the_same_request():
    def parts(boundary, value):
        body = f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n{value}\r\n'
        return post(f"{body}--{boundary}--".encode(), f"multipart/form-data; boundary={boundary}")

    assert parts("XX", 1).digest == parts("YY", 1).digest != parts("XX", 2).digest


@pytest.mark.parametrize(
    "url",
    [
        "http://shop.example/",
        "https://shop.example:8443/",
        "https://www.shop.example/",
        "https://shop.example.net/",
        "https://sh\u043ep.example/",
    ],
)
def test_a_password_is_put_into_no_request_to_a_look_alike(url):
    login = Login(site="shop.example", user="ben", password_variable="PW")
    credential = Credential("shop", login, {"PW": "correct horse"})
    body = f"pw={credential.stand_in}".encode()

    assert credential.put_into(post(body, FORM)).body == b"pw=correct+horse"
    assert credential.put_into(post(body, FORM, url)).body == body
    assert credential.is_misplaced_in(post(body, FORM, url))


def test_a_login_needs_one_site_and_a_password_that_can_be_hidden():
    for site in ("*.shop.example", "https://ben@shop.example", "ftp://shop.example", ""):
        with pytest.raises(ValidationError, match="address of one site"):
            Login(site=site, user="ben", password_variable="PW")
    with pytest.raises(ToolFailed, match="PW has fewer than 8 characters"):
        Credential("a", Login(site="a.example", user="ben", password_variable="PW"), {"PW": "abc"})


def test_an_outline_names_its_controls_and_hides_what_password_fields_hold():
    outline = """- button "Save" [active] [ref=e2]
- 'button "Say: \\"hi\\"" [ref=f1e3]'
- button "Save" [ref=e4]
- text: button "Fake" [ref=e5]
- textbox "PIN" [ref=e6]: "0123\""""
    assert controls_in(outline) == {
        "e2": 'button "Save" #1',
        "f1e3": 'button "Say: \\"hi\\"" #1',
        "e4": 'button "Save" #2',
        "e6": 'textbox "PIN" #1',
    }
    assert without_values(outline, ["0123"]).endswith("[ref=e6]: ********")


def test_a_running_clock_is_no_change_of_the_page():
    first = fingerprint("/", '- button "Pay 9" [ref=e2]: 10:00:01')
    assert first == fingerprint("/", '- button "Pay 9" [active] [ref=f1e2]: 10:00:07')
    assert first != fingerprint("/", '- button "Pay 90" [ref=e2]: 10:00:01')
