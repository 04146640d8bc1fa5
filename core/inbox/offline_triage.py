"""Triage by keywords, while no model is configured. Pure."""

import re

from core.base.codec import Json
from core.inbox.triage_context import TriageContext

_GREETING = re.compile(
    r"\W*(hi|hello|hey|good (morning|evening)|thanks?|thank you|ok(ay)?)\b.{0,12}", re.I
)
_COMMANDS = {
    "receipt": r"\b(the|my|a) receipt\b.*\?|\b(where|have|get|show|see)\b.*\b(the|my) receipt\b",
    "pending": r"\bwhat('s| is)? (waiting|pending)\b",
    "status": r"\b(how far|any progress|what('s| is) the status)\b",
    "help": r"\bwhat can you do\b",
}
_URGENT = re.compile(r"\b(urgent|asap|today|immediately)\b", re.I)


def triage_offline(context: TriageContext, addressed: bool, timed: bool) -> Json:
    text = "\n".join([context.text, *(quote.text for quote in context.quotes)]).lower()
    for command, pattern in _COMMANDS.items():
        if addressed and re.search(pattern, context.text[:300].lower()):
            return {"intent": "command", "command": command}
    scores = {
        name: sum(bool(re.search(rf"\b{re.escape(word.lower())}", text)) for word in crew.keywords)
        for name, crew in context.crews.items()
    }
    best = max(scores, key=lambda name: scores[name], default=None)
    if best and (scores[best] or (timed and addressed)):
        priority = "high" if _URGENT.search(context.text) else "normal"
        request = {
            "crew": best if scores[best] else "",
            "objective": context.text,
            "priority": priority,
        }
        return {"intent": "schedule" if timed else "work", "requests": [request]}
    if not addressed:
        return {"intent": "ignore"}
    example = "“acme charged us twice for order 4471, need that back by friday”"
    if _GREETING.fullmatch(context.text):
        return {"intent": "answer", "reply": f"I am ready. Try {example}, or write `help`."}
    return {
        "intent": "answer",
        "reply": "Without a model I go by keywords, and none fits this. Name a crew, as in "
        f"`run {best or 'CREW'} …`, or try {example}. `crews` lists them.",
    }
