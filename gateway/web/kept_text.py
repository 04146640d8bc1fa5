"""What someone typed into a card's form outlives the card: it moves on to the newest revision."""

from core.base.diff import Piece, word_diff
from core.contracts.events import Input
from core.records.content import current_revision, load_content
from gateway.web.handlers import PageRequest
from storage.transaction import Transaction

_INPUT = "input-"
_HEADS = {"to": "To", "title": "Subject or title"}


def typed_values(request: PageRequest) -> dict[str, str]:
    names = [name for name in request.form if name.startswith(_INPUT)]
    return {name.removeprefix(_INPUT): request.posted(name) for name in names}


def inputs_for(values: dict[str, str]) -> tuple[Input, ...]:
    """For a card that was settled while they wrote. Their text is still theirs to copy."""
    return tuple(
        Input(
            name=name,
            label=_HEADS.get(name, "Your text"),
            value=value,
            required=False,
            multiline=name not in _HEADS,
        )
        for name, value in values.items()
    )


def newest_revision(tx: Transaction, id: str) -> str:
    """An id that is no revision's comes back as it is."""
    revision = tx.revisions.get(id)
    return current_revision(tx, tx.approvals.need(revision.approval_id)).id if revision else id


def missed(tx: Transaction, opened: str, newest: str) -> list[Piece]:
    """What changed while they wrote. The caller has checked that they may read it."""
    if opened == newest:
        return []
    old, new = (load_content(tx, tx.revisions.need(id).digest).text for id in (opened, newest))
    return word_diff(old, new)
