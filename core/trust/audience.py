"""Who may see an ended mission, as a short text that many missions share.

Totals are kept for each such text, so they can follow `may_see` without reading any mission.
"""

import json
from functools import lru_cache

from core.approvals.policy import policy_of
from core.people.identity import ADMIN, APPROVER, Person
from storage.tables.approvals import Approval
from storage.tables.missions import Mission


def audience_of(mission: Mission, approvals: list[Approval]) -> str:
    roles: set[tuple[str, ...]] = set() if mission.private else {(APPROVER,)}
    people = set()
    for approval in approvals:
        policy = policy_of(approval)
        if policy.only:
            people.add(policy.only)
            continue
        roles.add(tuple(sorted(policy.roles)))
        if approval.escalated and policy.escalate_to:
            roles.add((policy.escalate_to,))
    return json.dumps([sorted(roles), sorted(people)], separators=(",", ":"))


@lru_cache(maxsize=1024)
def admits(audience: str, person: Person) -> bool:
    roles, people = json.loads(audience)
    return ADMIN in person.roles or person.id in people or any(map(person.roles.issuperset, roles))
