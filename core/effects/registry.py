"""The kinds of effect, by the name that revisions and receipts store."""

from dataclasses import replace

from core.contracts.content import Content, Effect
from core.contracts.context import AppContext
from core.effects.chat_post import ChatPost
from core.effects.handler import EffectHandler
from core.effects.mail import DRAFT, SEND, FileDraft, SendMail, in_mail_thread
from core.effects.webhook import Webhook
from storage.tables.approvals import Approval
from storage.transaction import Transaction

HANDLERS: dict[str, EffectHandler] = {
    "webhook": Webhook(),
    "post": ChatPost(),
    SEND: SendMail(),
    DRAFT: FileDraft(),
}


def with_effects(ctx: AppContext, tx: Transaction, approval: Approval, content: Content) -> Content:
    effects = tuple(
        Effect(name, way, target)
        for way, handler in HANDLERS.items()
        for name, target in handler.targets(ctx, tx, approval, content).items()
    )
    return replace(in_mail_thread(tx, approval, content), effects=effects)
