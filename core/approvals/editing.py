"""An approver corrects the content in place, which makes a new revision."""

from collections.abc import Mapping
from dataclasses import replace

from core.approvals.handlers import reviewed
from core.approvals.opening import add_revision
from core.approvals.voting import open_revision
from core.base.errors import Refusal
from core.base.json_schema import schema_errors
from core.contracts.content import DELIVERABLE, MAIL_KINDS, Content, spelled_out
from core.contracts.context import AppContext
from core.contracts.events import Input
from core.models.parsing import NotJson, load_json
from core.people.identity import Actor, remember_person
from core.records.drafts import load_content
from storage.statuses import JobKind
from storage.transaction import Transaction

LONGEST_EDIT = 200_000
LONGEST_HEADING = 1000
_OLD_FILES = "The attached files were made before this edit, and do not include it."


def edit_inputs(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str
) -> tuple[Input, ...]:
    """What can be edited, with its present values. The last input is the text itself."""
    approval, revision = open_revision(ctx, tx, actor, revision_id, "edit")
    content = load_content(tx, revision.digest)
    if content.arguments is not None:
        return (Input(name="body", label="Arguments (JSON)", value=spelled_out(content.arguments)),)
    if approval.key != DELIVERABLE:
        raise Refusal("A tool prepared this, so it cannot be edited. Use Request changes instead.")
    heads = []
    if approval.kind in MAIL_KINDS:
        heads.append(("to", "To", dict(content.fields).get("To", "")))
    if content.title:
        heads.append(("title", "Subject" if heads else "Title", content.title))
    return (
        *(
            Input(name=n, label=text, value=v, required=False, multiline=False)
            for n, text, v in heads
        ),
        Input(name="body", label="Text", value=content.body),
    )


def edit_revision(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> None:
    editable = {field.name for field in edit_inputs(ctx, tx, actor, revision_id)}
    approval, revision = open_revision(ctx, tx, actor, revision_id, "edit")
    if sum(map(len, values.values())) > LONGEST_EDIT:
        raise Refusal(f"The edit is over {LONGEST_EDIT:,} characters, so the draft stays as it is.")
    typed = {
        name: ctx.services.masker.mask(value.replace("\r\n", "\n"))
        for name, value in values.items()
        if name in editable
    }
    if not typed.get("body", "").strip():
        raise Refusal("The edit is empty, so the draft stays as it is. To discard it, use Reject.")
    old = load_content(tx, revision.digest)
    new = _with_text(old, typed) if old.arguments is None else _with_arguments(old, typed["body"])
    if new == old or (old.arguments is not None and new.arguments == old.arguments):
        raise Refusal("Nothing was changed, so the card stays as it is.")
    if any(len(typed.get(name, "")) > LONGEST_HEADING for name in ("to", "title")):
        raise Refusal(
            f"The title or the recipient is over {LONGEST_HEADING:,} characters, "
            "so the draft stays as it is. Shorten it."
        )
    if new.files and new.arguments is None and _OLD_FILES not in new.warnings:
        new = replace(new, warnings=(*new.warnings, _OLD_FILES))
    editor = remember_person(tx, actor.person).id
    if not new.step:
        add_revision(ctx, tx, approval, reviewed(ctx, tx, approval, new), editor)
        return
    # The body comes from a tool, which has to run again, and that cannot happen in a transaction.
    details = {
        "revision": revision.id,
        "editor": editor,
        "arguments": tx.store(new.arguments or {}),
    }
    tx.enqueue(JobKind.APPLY_EDIT, approval.mission_id, rank=0, details=details)


def _with_text(content: Content, typed: Mapping[str, str]) -> Content:
    fields = dict(content.fields)
    if "to" in typed:
        fields["To"] = " ".join(typed["to"].split())
    return replace(
        content,
        title=" ".join(typed.get("title", "").split()) or content.title,
        fields=tuple((label, value) for label, value in fields.items() if value),
        body=typed["body"],
    )


def _with_arguments(content: Content, text: str) -> Content:
    try:
        arguments = load_json(text)
    except NotJson as error:
        raise Refusal(
            f"The arguments stay as they are, because that is not JSON. {error}"
        ) from None
    errors = schema_errors(arguments, {"type": "object", **(content.schema or {})})
    if errors:
        raise Refusal(f"The arguments stay as they are: {'; '.join(errors[:3])}")
    return replace(content, arguments=arguments, body=spelled_out(arguments))
