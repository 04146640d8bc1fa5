import random
from email import message_from_string
from email.policy import default

import pytest

from core.base.errors import Refusal
from core.base.mail_addresses import addresses_in, recipients_header
from core.base.masking import Contacts

ADDRESSES = [
    "sean.o'brien@shop.example",
    "r&d@shop.example",
    "billing/eu=2027@shop.example",
    "+4915112345@sms.example",
    "_dana@office.local",
    "jörg@müller.example",
]
FRAMES = ["%s", "Ask %s.", "'%s'", "*%s*", "_%s_", "<%s>", "(%s)", "|%s|", "mailto:%s", "so...%s"]


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_is_found_and_hidden_whole(address):
    for frame in [*FRAMES, "email=%s", "https://shop.example/?a=1&to=%s&b=2", r"Hello\n%s"]:
        assert addresses_in(frame % address) == [address]
        assert Contacts().hide(frame % address) == frame % "[email 1]"


def test_an_address_is_read_as_a_phone_or_a_mac_types_it():
    typed = "o’brien@shop.example/jo\u0308rg@shop.example"
    assert addresses_in(typed) == ["o'brien@shop.example", "jörg@shop.example"]


@pytest.mark.parametrize(
    "text", ["dana@", "@dana.smith", "react@18.2.0", "dana.@shop.example", "a" * 300 + "@b.example"]
)
def test_no_address_is_made_from_a_part_of_something_else(text):
    assert addresses_in(text) == []


def test_recipients_may_have_names_and_are_otherwise_refused_with_the_reason():
    header = recipients_header('Dr. Jörg <j@müller.example>; "Roe, Dana" <r&d@shop.example>,')
    read = message_from_string(f"To: {header}\n\n", policy=default)["To"].addresses
    assert [(one.display_name, one.addr_spec) for one in read] == [
        ("Dr. Jörg", "j@xn--mller-kva.example"),
        ("Roe, Dana", "r&d@shop.example"),
    ]
    with pytest.raises(Refusal, match="“dana@” is not a mail address"):
        recipients_header("r&d@shop.example, dana@")


def test_whatever_is_typed_as_a_recipient_is_refused_or_makes_a_sound_header():
    chance, pieces = random.Random(1), [*ADDRESSES[:2], "Dana", "=?", *'<>"\\,;:@[]() \n.ö']
    for _ in range(3000):
        typed = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        try:
            header = recipients_header(typed)
        except Refusal:
            continue
        read = message_from_string(f"To: {header}\n\n", policy=default)
        assert read.keys() == ["To"] and len(read["To"].addresses) == header.count("\n") + bool(
            header
        )
