"""A receipt's link went to the wrong people."""

import secrets

from core.audit import record_for_gateway
from core.desk import Desk
from core.missions.starting import steered_mission
from core.people.identity import Actor
from storage.transaction import Transaction


def revoke_link(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> None:
    """Every link given out so far stops working. The receipt stays, under a new one."""
    mission = steered_mission(tx, actor, mission_id, "revoke the receipt link of")
    tx.missions.update(mission.id, receipt_token=secrets.token_urlsafe(16))
    # An ended mission's own log is closed.
    details = {"mission": mission.id, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "receipt.link_revoked", details)
