"""Which keys may sign, and changing the key. Processes that share a database share one key.

Retired public keys stay in the key file, under the new private key. In the database they would
prove nothing: whoever can rewrite receipts there could add a key as well."""

from dataclasses import dataclass

from core.base.audit import record_for_gateway
from core.base.errors import BadSetting, Refusal
from core.base.scratch import scratch_folder
from core.base.signing import KEY_FILE, Signer, as_pem
from core.base.wording import listing
from core.contracts.context import AppContext
from core.people.identity import Actor
from core.people.permissions import require_admin
from storage.files import copy_owner, put_in_place
from storage.tables.record import SigningKey
from storage.transaction import Transaction

_COPY_IT = "Copy signing.key from the gateway's home folder"


def register_key(ctx: AppContext, tx: Transaction) -> bool:
    """Makes this home's key if there is none. False if the database listed it already."""
    signer = ctx.services.signer
    if tx.signing_keys.get(signer.key_id):
        return False
    tx.signing_keys.add(
        SigningKey(id=signer.key_id, public_pem=signer.public_pem(), listed_at=tx.now)
    )
    return True


def ready_to_sign(ctx: AppContext, tx: Transaction) -> None:
    """The first process to sign lists its key. On a shared database, the others must have it."""
    if ctx.db.shared and tx.signing_keys.first():
        require_listed_key(ctx, tx)
    else:
        register_key(ctx, tx)


def require_listed_key(ctx: AppContext, tx: Transaction) -> None:
    """Never makes a key."""
    signer, listed = ctx.services.signer, [key.id for key in tx.signing_keys.all("listed_at")]
    if not listed:
        raise BadSetting(
            "The database lists no signing key yet. Start `countersign run` once, then copy "
            "signing.key from its home folder."
        )
    if not signer.path.exists():
        problem = f"{signer.path} is missing, and the database lists {listing(listed)}"
    elif signer.key_id not in listed:
        problem = f"{signer.path} is key {signer.key_id}, but the database lists {listing(listed)}"
    else:
        return
    raise BadSetting(f"{problem}. {_COPY_IT}. If that key is lost, see `countersign db admit-key`.")


@dataclass(frozen=True)
class Rotation:
    retired: str
    current: str
    newest_receipt: str | None


def rotate_key(ctx: AppContext, actor: Actor) -> Rotation:
    """Blocks. A process that reads the same file signs its next receipt with the new key."""
    require_admin(actor, "rotate the signing key")
    signer = ctx.services.signer
    path = signer.path.resolve()
    if not path.exists():
        raise Refusal(f"There is no {signer.path} to rotate. The first receipt makes one.")
    with scratch_folder(path.parent, signer.path.parent) as folder:
        successor = Signer(folder / KEY_FILE)
        # Committed first, so that no crash leaves a key in use that the database would refuse.
        with ctx.db.transaction() as tx:
            ready_to_sign(ctx, tx)
            register_key(ctx.with_services(signer=successor), tx)
        # The write lock keeps receipts and other rotations out while the file changes.
        with ctx.db.transaction() as tx:
            newest = tx.receipts.first("-id")
            done = Rotation(signer.key_id, successor.key_id, newest.hash if newest else None)
            details = {"retired": done.retired, "key": done.current, "by": actor.person.id}
            record_for_gateway(tx, "key.rotated", details)
            with successor.path.open("a") as file:
                file.writelines(map(as_pem, signer.public_keys.values()))
            copy_owner(path, successor.path)
            put_in_place(successor.path, path)
    return done
