"""The headers with which each sender signs a body. The published examples check our side."""

import base64
import hmac
import uuid

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
OTHER_SECRET = "whsec_C2FVsBQIhrscChlQIMV1b5sSYspob7oD"
SCHEMES = ("github", "stripe", "slack", "standard")


def trigger(scheme="github", **changes):
    return {
        "signature": scheme,
        "secret_variable": "HOOK_SECRET",
        "crew": "assistant",
        "task": "Summarise this issue.",
        "to": "slack:C1",
    } | changes


def signed(scheme, body, at, *, secrets=(SECRET,), id="msg_1"):
    stamp = str(int(at.timestamp()))

    def hexes(before):
        return [hmac.digest(s.encode(), before.encode() + body, "sha256").hex() for s in secrets]

    if scheme == "github":
        delivery = {"x-github-delivery": str(uuid.uuid4()), "x-github-event": "issues"}
        return delivery | {"x-hub-signature-256": f"sha256={hexes('')[0]}"}
    if scheme == "stripe":
        signatures = (f"v1={one}" for one in hexes(f"{stamp}."))
        return {"stripe-signature": ",".join([f"t={stamp}", *signatures, "v0=00"])}
    if scheme == "slack":
        signature = f"v0={hexes(f'v0:{stamp}:')[0]}"
        return {"x-slack-request-timestamp": stamp, "x-slack-signature": signature}
    keys = (base64.b64decode(secret.removeprefix("whsec_")) for secret in secrets)
    digests = (hmac.digest(key, f"{id}.{stamp}.".encode() + body, "sha256") for key in keys)
    return {
        "webhook-id": id,
        "webhook-timestamp": stamp,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(d).decode()}" for d in digests),
    }
