"""Where a person may have a schedule's results delivered."""

from core.base.errors import Refusal
from core.base.wording import listing
from core.contracts.addresses import UNOPENED, Address
from core.contracts.channels import current_address
from core.contracts.context import AppContext
from core.people.identity import ADMIN, MEMBER, Person
from storage.transaction import Transaction


def read_address(ctx: AppContext, text: str) -> Address:
    platform, colon, rest = text.strip().partition(":")
    chats = {name: can for name, can in sorted(ctx.settings.platforms.items()) if not can.is_local}
    try:
        address = Address.parse(platform.lower() + colon + rest)
    except ValueError as error:
        name = min(ctx.settings.switched_on or chats)
        raise Refusal(f"{error}, as in {name}:{chats[name].chat_ids.example}.") from error
    if address.platform not in chats:
        raise Refusal(f"{address.platform} is not a chat platform. Use {listing(chats, 'or')}.")
    if problem := chats[address.platform].address_problem(address):
        raise Refusal(problem)
    return address


def reachable(tx: Transaction, person: Person, address: Address) -> Address:
    """A person's own user id stands for their direct chat, whatever id that has."""
    user = person.user_on(address.platform)
    if address.topic or user is None or address.chat not in (user, UNOPENED + user):
        return address
    account = tx.accounts.get(f"{address.platform}:{user}")
    return Address(address.platform, (account and account.direct_chat) or UNOPENED + user)


def may_use(
    ctx: AppContext, tx: Transaction, person: Person, address: Address, asked_in: str
) -> bool:
    """We cannot tell who is in which chat, so having written there is the proof."""
    address = current_address(tx, reachable(tx, person, address))
    if ADMIN in person.roles or address.room == asked_in:
        return True
    if ctx.settings.platforms[address.platform].is_local:
        return address.chat == person.id
    user = person.user_on(address.platform)
    if user is None or MEMBER not in person.roles:
        return False
    if address == reachable(tx, person, Address(address.platform, user)):
        return True
    rooms = (address.room, *(move.id for move in tx.chat_moves.all(new_room=address.room)))
    return tx.inbox.first(room=rooms, user=user) is not None
