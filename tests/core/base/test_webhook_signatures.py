"""Each scheme takes what its sender signs, and nothing else."""

import base64
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from core.base.webhook_signatures import BadSignature, signature_check
from tests.fakes.webhooks import OTHER_SECRET, SCHEMES, SECRET, signed

NOW, BODY = datetime(2027, 3, 2, 13, 5, tzinfo=UTC), '{"name": "Jörg"}'.encode()
TIMED = ("stripe", "slack", "standard")
# From GitHub's and Slack's docs and the Standard Webhooks libraries' tests. Stripe publishes none,
# so its header is from `WebhookSignature.generate_signature_header` in stripe-python 17.2.
EXAMPLES = {
    "github": (
        "It's a Secret to Everybody",
        b"Hello, World!",
        0,
        {
            "x-hub-signature-256": (
                "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
            )
        },
    ),
    "stripe": (
        "whsec_test_secret",
        '{"id": "evt_1", "name": "Jörg"}'.encode(),
        1800000000,
        {
            "stripe-signature": (
                "t=1800000000,v1=1e41460123f0e8fe60a9d1960243055ce025ba6130806a4d953dedb90e1b5991"
            )
        },
    ),
    "slack": (
        "8f742231b10e8888abcd99yyyzzz85a5",
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PS"
        b"S9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-coll"
        b"ect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F3977008855"
        b"54%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447"
        b"fce8b6703c",
        1531420618,
        {
            "x-slack-request-timestamp": "1531420618",
            "x-slack-signature": (
                "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"
            ),
        },
    ),
    "standard": (
        SECRET,
        b'{"test": 2432232314}',
        1614265330,
        {
            "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "webhook-timestamp": "1614265330",
            "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        },
    ),
}


def passes(scheme, headers, body=BODY, now=NOW, secret=SECRET):
    try:
        signature_check(scheme, secret)(headers, body, now)
    except BadSignature:
        return False
    return True


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_senders_own_example_passes_and_no_change_to_it_does(scheme):
    secret, body, stamp, headers = EXAMPLES[scheme]
    now = datetime.fromtimestamp(stamp, UTC)

    assert passes(scheme, headers, body, now, secret)
    assert not passes(scheme, headers, body + b"\n", now, secret)
    assert not passes(scheme, headers, body, now, OTHER_SECRET)
    for name, value in headers.items():
        changed = [value[:at] + chr(ord(c) ^ 1) + value[at + 1 :] for at, c in enumerate(value)]
        for wrong in (*changed, value[:-1], "", "é", ",", "t=,v1=", "9" * 5000):
            assert not passes(scheme, headers | {name: wrong}, body, now, secret), wrong


@pytest.mark.parametrize("scheme", TIMED)
def test_a_signature_counts_for_five_minutes_either_way(scheme):
    def signed_ago(seconds):
        return passes(scheme, signed(scheme, BODY, NOW - timedelta(seconds=seconds)))

    assert [*map(signed_ago, (301, 300, -300, -301))] == [False, True, True, False]


@pytest.mark.parametrize("scheme", ["stripe", "standard"])
def test_one_of_several_signatures_is_enough_while_a_secret_changes(scheme):
    for secrets in ((SECRET, OTHER_SECRET), (OTHER_SECRET, SECRET)):
        assert passes(scheme, signed(scheme, BODY, NOW, secrets=secrets))
    assert not passes(scheme, signed(scheme, BODY, NOW, secrets=[OTHER_SECRET] * 2))


def test_a_fresh_timestamp_beside_a_stale_signature_does_not_renew_it():
    old = signed("stripe", BODY, NOW - timedelta(days=1))["stripe-signature"]
    fresh = f"t={int(NOW.timestamp())}"

    assert not passes("stripe", {"stripe-signature": f"{fresh},{old}"})
    assert not passes("stripe", {"stripe-signature": f"{old},{fresh}"})


def test_svix_names_for_the_standard_headers_pass():
    headers = signed("standard", BODY, NOW)

    assert passes("standard", {n.replace("webhook", "svix"): v for n, v in headers.items()})


def test_a_public_key_checks_ed25519_and_is_never_a_shared_secret():
    key = Ed25519PrivateKey.generate()
    raw = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    with_hmac = signed("standard", BODY, NOW, secrets=[raw])
    signature = key.sign(f"msg_1.{int(NOW.timestamp())}.".encode() + BODY)
    headers = with_hmac | {"webhook-signature": f"v1a,é v1a,{base64.b64encode(signature).decode()}"}

    assert passes("standard", headers, secret=f"whpk_{raw}")
    assert not passes("standard", headers, BODY + b" ", secret=f"whpk_{raw}")
    assert not passes("standard", with_hmac, secret=f"whpk_{raw}")


@pytest.mark.parametrize(
    "secret", ["whsec_", "whsec_=", "whsec_a b", "whpk_AAAA", "whsk_AAAA", "ö"]
)
def test_a_malformed_standard_secret_checks_nothing(secret):
    with pytest.raises(ValueError, match="not a Standard Webhooks secret"):
        signature_check("standard", secret)
