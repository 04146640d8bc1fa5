"""Cards and forms as Block Kit payloads."""

import json
from typing import Any

from adapters.markup import render_fields, render_line, render_markdown
from adapters.slack import markup
from adapters.slack.markup import TAGGED, Passage, Run
from core.contracts.cards import Block, Button, Card, Fields, Line, Prose, Styled, Verbatim
from core.contracts.events import Form, Input

Payload = dict[str, Any]

_MOST_BLOCKS = 50
_LONGEST_TEXT_OBJECT = 3000
_LONGEST_FALLBACK = 4000
# Slack does not document this limit; it refuses blocks at about 13,000 characters.
_LONGEST_BLOCKS = 12_000
_BUTTONS_IN_A_ROW = 5


def message(card: Card) -> Payload:
    title = _line((Styled(card.title, "bold"),))
    body = [passages for passages in (title, *map(_passages, card.blocks)) if passages]
    footer = markup.read_tagged("\n".join(render_line(line, TAGGED) for line in card.footer))
    blocks = [_section(passages) for passages in body]
    if footer:
        blocks.append(_context(footer))
    for start in range(0, len(card.buttons), _BUTTONS_IN_A_ROW):
        row = card.buttons[start : start + _BUTTONS_IN_A_ROW]
        blocks.append({"type": "actions", "elements": list(map(_button, row))})
    return {
        # Screen readers and notifications get only this, so it holds the whole card.
        "text": "\n\n".join(map(markup.unstyled, [*body, footer])).strip() or "(empty)",
        "blocks": blocks,
        # An edit otherwise defaults to a mode that breaks links.
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def fits(card: Card) -> bool:
    payload = message(card)
    return (
        len(payload["blocks"]) <= _MOST_BLOCKS
        and _size(payload["text"]) <= _LONGEST_FALLBACK
        and _size(json.dumps(payload["blocks"], ensure_ascii=False)) <= _LONGEST_BLOCKS
    )


def keyed(payload: Payload, key: str) -> Payload:
    """Mark a post twice, because Slack drops metadata of a type that a workspace does not know."""
    blocks = payload["blocks"]
    return payload | {
        "blocks": [block | {"block_id": key} for block in blocks[:1]] + blocks[1:],
        "metadata": {"event_type": "countersign_post", "event_payload": {"key": key}},
    }


def file_caption(name: str, key: str) -> list[Payload]:
    """An upload takes no metadata, so its key travels as the id of its caption."""
    return [{"type": "context", "block_id": key, "elements": [_plain(name, 255)]}]


def toast(text: str) -> Payload:
    return {"text": markup.escape(text), "mrkdwn": False}


def modal(form: Form, origin: str) -> Payload:
    return {
        "type": "modal",
        "callback_id": form.id,
        "private_metadata": origin,
        "title": _plain(form.title, 24),
        "submit": _plain(form.submit, 24),
        "close": _plain("Cancel", 24),
        "blocks": list(map(_input, form.inputs)),
    }


def _size(text: str) -> int:
    # Bytes are never fewer than characters, whichever of the two Slack counts.
    return len(text.encode(errors="replace"))


def _line(line: Line) -> list[Passage]:
    return markup.read_tagged(render_line(line, TAGGED))


def _passages(block: Block) -> list[Passage]:
    match block:
        case Verbatim(text):
            return [Passage("quote", [Run(text)])] if text else []
        case Prose(markdown):
            passages = markup.read_tagged(render_markdown(markdown, TAGGED))
            return list(map(markup.link_bare_urls, passages))
        case Fields():
            return markup.read_tagged(render_fields(block, TAGGED))
    return _line(block.spans)


def _mrkdwn(passages: list[Passage]) -> Payload | None:
    text = markup.exact_mrkdwn(passages)
    if text is None or _size(text) > _LONGEST_TEXT_OBJECT:
        return None
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _section(passages: list[Passage]) -> Payload:
    text = _mrkdwn(passages)
    return {"type": "section", "text": text, "expand": True} if text else markup.rich_text(passages)


def _context(passages: list[Passage]) -> Payload:
    text = _mrkdwn(passages)
    return {"type": "context", "elements": [text]} if text else markup.rich_text(passages)


def _plain(text: str, limit: int) -> Payload:
    shown = text if len(text) <= limit else text[: limit - 1] + "…"
    return {"type": "plain_text", "text": shown, "emoji": False}


def _button(button: Button) -> Payload:
    return {
        "type": "button",
        "text": _plain(button.label, 75),
        "action_id": button.id,
        "value": button.id,
    } | ({} if button.style == "plain" else {"style": button.style})


def _input(field: Input) -> Payload:
    element = {"type": "plain_text_input", "action_id": field.name, "multiline": field.multiline}
    return {
        "type": "input",
        "block_id": field.name,
        "label": _plain(field.label, 2000),
        "optional": not field.required,
        "element": element | ({"initial_value": field.value} if field.value else {}),
    }
