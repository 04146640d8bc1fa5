"""Changing the signing key.

The earlier public keys stay in the key file, under the new private key. In the database they would
prove nothing: whoever can rewrite receipts there could add a key as well.
"""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from core.audit import record_for_gateway
from core.desk import Desk
from core.errors import Refusal
from core.people.identity import Actor, require_admin
from core.receipts.keys import list_key, ready_to_sign
from core.receipts.signing import KEY_FILE, Signer, as_pem
from storage.durable import SCRATCH_PREFIX, put_in_place


@dataclass(frozen=True)
class Rotation:
    retired: str
    current: str
    newest_receipt: str | None


def rotate_key(desk: Desk, actor: Actor) -> Rotation:
    """Blocks. A process that reads the same file signs its next receipt with the new key."""
    require_admin(actor, "rotate the signing key")
    path = desk.signer.path.resolve()
    if not path.exists():
        raise Refusal(f"There is no {desk.signer.path} to rotate. The first receipt makes one.")
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as folder:
        successor = Signer(Path(folder, KEY_FILE))
        # Committed first, so that no crash leaves a key in use that the database would refuse.
        with desk.db.transaction() as tx:
            ready_to_sign(desk, tx)
            list_key(replace(desk, signer=successor), tx)
        # The write lock keeps receipts and other rotations out while the file changes.
        with desk.db.transaction() as tx:
            newest = tx.receipts.first("-id")
            done = Rotation(desk.signer.key_id, successor.key_id, newest.hash if newest else None)
            details = {"retired": done.retired, "key": done.current, "by": actor.person.id}
            record_for_gateway(tx, "key.rotated", details)
            _take_over(successor.path, path, "".join(map(as_pem, desk.signer.public_keys.values())))
    return done


def _take_over(new: Path, old: Path, public_keys: str) -> None:
    with new.open("a") as file:
        file.write(public_keys)
    if os.geteuid() == 0:
        # The gateway's own user must still be able to read it.
        os.chown(new, old.stat().st_uid, old.stat().st_gid)
    put_in_place(new, old)
