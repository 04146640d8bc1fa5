"""Which keys may sign. Processes that share a database must not each bring a key of their own."""

from core.desk import Desk
from core.errors import BadSetting
from core.wording import listing
from storage.tables.keys import SigningKey
from storage.transaction import Transaction

_COPY_IT = "Copy signing.key from the gateway's home folder"


def list_key(desk: Desk, tx: Transaction) -> bool:
    """Makes this home's key if there is none. False if the database listed it already."""
    signer = desk.signer
    if tx.signing_keys.get(signer.key_id):
        return False
    tx.signing_keys.add(
        SigningKey(id=signer.key_id, public_pem=signer.public_pem(), listed_at=tx.now)
    )
    return True


def ready_to_sign(desk: Desk, tx: Transaction) -> None:
    """The first process to sign lists its key. On a shared database, the others must have it."""
    if desk.db.shared and tx.signing_keys.first():
        require_listed_key(desk, tx)
    else:
        list_key(desk, tx)


def require_listed_key(desk: Desk, tx: Transaction) -> None:
    """Never makes a key."""
    signer, listed = desk.signer, [key.id for key in tx.signing_keys.all("listed_at")]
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
