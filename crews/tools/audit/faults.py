"""How what the audit's own scripts and axe-core report becomes a fault."""

from collections.abc import Sequence

from core.base.codec import Json
from crews.tools.audit.findings import Fault
from crews.tools.audit.rules import RULES

_AXE_SEVERITIES = {"critical": "high", "serious": "medium", "moderate": "low", "minor": "low"}
# Good habits whose absence breaks nothing. As findings they would bury the bugs.
AXE_ADVICE = ("region", "landmark-one-main")


def _remedy(remedy: str, criteria: Sequence[str]) -> str:
    return f"Remedy (WCAG {', '.join(criteria)}): {remedy}" if criteria else f"Remedy: {remedy}"


def own_fault(seen: Json) -> Fault:
    rule = RULES[seen["rule"]]
    return Fault(
        rule=seen["rule"],
        severity=rule.severity,
        summary=rule.summary,
        evidence=seen["evidence"],
        steps=(rule.step.format(seen["selector"]), _remedy(rule.remedy, rule.criterion.split())),
        identity="" if seen["rule"] in ("horizontal-overflow", "no-reflow") else seen["evidence"],
        element=seen["selector"],
    )


def axe_faults(violation: Json) -> list[Fault]:
    return [
        Fault(
            rule=violation["id"],
            severity=_AXE_SEVERITIES.get(violation["impact"], "low"),
            summary=violation["help"],
            evidence=f"{node['html']} — {node['problem']}",
            steps=(
                f"Inspect {node['selector']}.",
                f"axe-core reports: {node['problem']}",
                _remedy(f"{violation['remedy']}.", violation["criteria"]),
            ),
            identity="" if node["selector"] == "html" else node["selector"] + node["html"],
            element=node["element"],
        )
        for node in violation["nodes"]
    ]


def without_repeats(faults: Sequence[Fault], earlier: Sequence[Fault] = ()) -> list[Fault]:
    """`faults` and `earlier` are of one page."""
    said = {(fault.rule, fault.element) for fault in (*faults, *earlier)}
    overflows = any(rule == "horizontal-overflow" for rule, _ in said)

    def is_repeat(fault: Fault) -> bool:
        others = RULES[fault.rule].yields_to if fault.rule in RULES else ()
        return (fault.rule == "no-reflow" and overflows) or any(
            (other, fault.element) in said for other in others
        )

    return [fault for fault in faults if not is_repeat(fault)]
