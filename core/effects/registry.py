"""The kinds of effect, by the name that revisions and receipts store."""

from core.contracts.content import Effect
from core.contracts.context import AppContext
from core.effects.chat_post import ChatPost
from core.effects.handler import EffectHandler
from core.effects.webhook import Webhook
from storage.statuses import ApprovalKind

HANDLERS: dict[str, EffectHandler] = {
    "webhook": Webhook(),
    "post": ChatPost(),
}


def effects_for(ctx: AppContext, crew: str, kind: ApprovalKind) -> tuple[Effect, ...]:
    return tuple(
        Effect(name, way, target)
        for way, handler in HANDLERS.items()
        for name, target in handler.targets(ctx, crew, kind).items()
    )
