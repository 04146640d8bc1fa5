"""The words and the severity for what inspect.js and axe-core report."""

from core.models.contract import Json
from crews.tools.audit.findings import Fault

_OWN = {
    "broken-image": ("high", "An image does not load", "Look at {}: no picture is shown."),
    "horizontal-overflow": (
        "medium",
        "The page scrolls sideways",
        "Scroll to the right: {} overflows the window.",
    ),
    "missing-handler": (
        "high",
        "A control calls a function that does not exist",
        "Use {} with the console open: it shows a ReferenceError.",
    ),
    "leaked-value": (
        "high",
        "A programming value or template tag is shown as text",
        "Read the text of {}.",
    ),
    "garbled-text": ("medium", "Text is shown in the wrong encoding", "Read the text of {}."),
    "password-in-url": (
        "high",
        "A form would put a password into the URL",
        "Inspect {}: it has a password field and its method is GET.",
    ),
    "placeholder-as-label": (
        "medium",
        "A field has only a placeholder and no label",
        "Type into {}: nothing says any longer what the field is for.",
    ),
    "mouse-only-control": (
        "medium",
        "A control cannot be reached with the keyboard",
        "Press Tab through the page: {} never gets the focus.",
    ),
    "broken-contact-link": (
        "medium",
        "An email or phone link has no valid address",
        "Click {} and look at the address.",
    ),
    "vague-link-text": (
        "low",
        "A link's text does not say where it leads",
        "Read {} by itself, as a screen reader's list of links shows it.",
    ),
    "alt-is-filename": ("low", "An image's alt text is a file name", "Read the alt text of {}."),
    "vague-alt-text": ("low", "An image's alt text describes nothing", "Read the alt text of {}."),
    "duplicate-id": ("low", "Several elements share one id", "Search the page's elements for {}."),
    "placeholder-title": (
        "low",
        "The page's title is an editor's default",
        "Read the browser tab, which shows {}.",
    ),
}
_AXE_SEVERITIES = {"critical": "high", "serious": "medium", "moderate": "low", "minor": "low"}
# Good habits whose absence breaks nothing. As findings they would bury the bugs.
AXE_ADVICE = ("region", "landmark-one-main")


def own_fault(seen: Json) -> Fault:
    severity, summary, step = _OWN[seen["rule"]]
    return Fault(
        rule=seen["rule"],
        severity=severity,
        summary=summary,
        evidence=seen["evidence"],
        steps=(step.format(seen["selector"]),),
        identity="" if seen["rule"] == "horizontal-overflow" else seen["evidence"],
    )


def axe_faults(violation: Json) -> list[Fault]:
    return [
        Fault(
            rule=violation["id"],
            severity=_AXE_SEVERITIES.get(violation["impact"], "low"),
            summary=violation["help"],
            evidence=f"{node['html']} — {node['problem']}",
            steps=(f"Inspect {node['selector']}.", f"axe-core reports: {node['problem']}"),
            identity="" if node["selector"] == "html" else node["selector"] + node["html"],
        )
        for node in violation["nodes"]
    ]
