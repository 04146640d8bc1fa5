"""Block Kit and mrkdwn as Slack reads them: what it refuses, and what a reader then sees."""

import json
import re
from dataclasses import dataclass, field

CODE = re.compile(r"```(.+?)```|`([^`\n]+)`", re.DOTALL)
REFERENCE = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")
EMPHASIS = re.compile(r"(?<![A-Za-z0-9])([*_~])(?=\S)([^\n]*?\S)\1(?![A-Za-z0-9])")
EMOJI = re.compile(r"(?<![A-Za-z0-9]):[a-z0-9_+-]+:")
BARE_URL = re.compile(r"https?://[^\s<>]+")
BARE_GROUP = re.compile(r"(?<!\w)@(everyone|channel|here)\b")
# Noncharacters stand in for finished pieces while the markup around them is read.
SET_ASIDE = re.compile("\ufdd0(\\d+)\ufdd1")


class SlackError(Exception):
    def __init__(self, code, why="", **extra):
        super().__init__(f"{code}: {why}" if why else code)
        self.code = code
        self.extra = extra


def require(condition, why, code="invalid_blocks"):
    if not condition:
        raise SlackError(code, why)


def unescape(text):
    return re.sub("&(lt|gt|amp);", lambda m: {"lt": "<", "gt": ">", "amp": "&"}[m[1]], text)


@dataclass
class Reading:
    names: dict[str, str]
    """By user id."""
    text: str = ""
    links: list[str] = field(default_factory=list)
    pinged: set[str] = field(default_factory=set)
    buttons: dict[str, str] = field(default_factory=dict)

    def message(self, args):
        text, blocks = args.get("text") or "", args.get("blocks") or []
        require(text.strip() or blocks, "neither text nor blocks", "no_text")
        guess = args.get("link_names") or args.get("parse") == "full"
        # Beside blocks the text is not shown, but it still notifies.
        if args.get("mrkdwn") is False:
            self.text = unescape(REFERENCE.sub(self.reference, text))
        else:
            self.text = self.mrkdwn(text, guess)
        if blocks:
            self.links.clear()
            require(len(blocks) <= 50, "more than 50 blocks")
            size = len(json.dumps(blocks, ensure_ascii=False))
            require(size <= 13_000, f"{size} characters", "msg_blocks_too_long")
            ids = [block["block_id"] for block in blocks if "block_id" in block]
            require(len(ids) == len(set(ids)), "a block_id is repeated")
            self.text = "\n".join(filter(None, map(self.block, blocks)))
        return self

    def block(self, block):
        match block.get("type"):
            case "section":
                return self.text_object(block["text"], 3000)
            case "header":
                return plain_text(block["text"], 150)
            case "context":
                require(1 <= len(block["elements"]) <= 10, "a context holds 1 to 10 elements")
                return " ".join(self.text_object(part, 3000) for part in block["elements"])
            case "rich_text":
                require(block["elements"], "empty rich text")
                return "\n".join(map(self.rich_part, block["elements"]))
            case "actions":
                return self.actions(block["elements"])
        raise SlackError("invalid_blocks", f"unknown block {block.get('type')}")

    def actions(self, buttons):
        require(1 <= len(buttons) <= 25, "an actions block holds 1 to 25 elements")
        ids = [button["action_id"] for button in buttons]
        require(len(ids) == len(set(ids)), "an action_id is repeated")
        for button in buttons:
            require(0 < len(button["action_id"]) <= 255, "action_id")
            require(0 < len(button.get("value", " ")) <= 2000, "button value")
            require(button.get("style", "primary") in ("primary", "danger"), "button style")
            self.buttons[plain_text(button["text"], 75)] = button["action_id"]
        return ""

    def text_object(self, part, limit):
        if part["type"] == "plain_text":
            return plain_text(part, limit)
        require(part["type"] == "mrkdwn" and "emoji" not in part, "bad text object")
        require(0 < len(part["text"]) <= limit, f"a text of {len(part['text'])} characters")
        return self.mrkdwn(part["text"], not part.get("verbatim"))

    def mrkdwn(self, text, guess):
        pieces = []

        def set_aside(piece):
            pieces.append(piece)
            return f"\ufdd0{len(pieces) - 1}\ufdd1"

        def restore(markup):
            return SET_ASIDE.sub(lambda found: restore(pieces[int(found[1])]), markup)

        text = REFERENCE.sub(lambda found: set_aside(self.reference(found)), text)
        text = CODE.sub(lambda found: set_aside(found[1] or found[2]), text)
        if guess:
            self.links += map(unescape, BARE_URL.findall(text))
            self.pinged |= {"everyone"} if BARE_GROUP.search(text) else set()
        text = EMOJI.sub("🙂", re.sub(r"(?m)^(&gt;|>) ?|^ +", "", text))
        changed = True
        while changed:
            text, changed = EMPHASIS.subn(r"\2", text)
        return unescape(restore(text))

    def reference(self, found):
        target, label = found[1], found[2]
        if target[0] == "@":
            return self.user(target[1:])
        if target[0] == "!":
            self.pinged.add("everyone")
            return f"@{target[1:]}"
        if target[0] != "#":
            self.links.append(unescape(target))
        return label or target

    def user(self, user_id):
        name = self.names.get(user_id)
        self.pinged |= {name} if name else set()
        return f"@{name.title()}" if name else "@unknown"

    def rich_part(self, part):
        kinds = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
        require(part["type"] in kinds and part["elements"], f"bad {part['type']}")
        return "".join(map(self.rich_element, part["elements"]))

    def rich_element(self, element):
        require(set(element.get("style", ())) <= {"bold", "italic", "strike", "code"}, "style")
        match element["type"]:
            case "text":
                require(element["text"], "an empty text element")
                return element["text"]
            case "link":
                self.links.append(element["url"])
                return element.get("text") or element["url"]
            case "user":
                return self.user(element["user_id"])
            case "broadcast" | "usergroup":
                self.pinged.add("everyone")
                return "@everyone"
        raise SlackError("invalid_blocks", f"unknown element {element['type']}")


def plain_text(part, limit):
    require(part["type"] == "plain_text" and "verbatim" not in part, "plain_text is required")
    require(0 < len(part["text"]) <= limit, f"{len(part['text'])} characters, limit {limit}")
    return EMOJI.sub("🙂", part["text"]) if part.get("emoji", True) else part["text"]


def read_modal(view):
    """The initial values of the form's inputs, by action id."""
    require(view["type"] == "modal", "not a modal")
    for name in ("title", "submit", "close"):
        plain_text(view[name], 24)
    require(len(view.get("private_metadata", "")) <= 3000, "private_metadata")
    require(len(view.get("callback_id", "")) <= 255, "callback_id")
    values = {}
    for block in view["blocks"]:
        plain_text(block["label"], 2000)
        element = block["element"]
        require(0 < len(element.get("initial_value", " ")) <= 3000, "initial_value")
        values[element["action_id"]] = element.get("initial_value", "")
    return values
