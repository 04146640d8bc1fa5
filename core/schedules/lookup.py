"""Which schedule is meant, who may see or manage it, and where its results may be delivered."""

import json

from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.mail_addresses import recipients
from core.base.wording import listing
from core.contracts.addresses import EMAIL, NOTIFY, UNOPENED, Address, Thread
from core.contracts.channels import current_address, is_one_thread, names_of_room
from core.contracts.context import AppContext
from core.outbox.health import undelivered, why_unreachable
from core.outbox.queue import REMINDER_PREFIX, direct_platforms
from core.people.identity import Actor, Person, name_of
from core.people.permissions import is_admin, is_member, may_manage_schedule, reads_along
from core.records.schedules import SCHEDULE_PREFIX, is_reminder, schedule_id_in
from core.records.threads import missions_in, stands_alone
from core.schedules.when import When, describe
from storage.schema import Json
from storage.statuses import LIVE, ScheduleStatus
from storage.tables.chat import OutboxItem
from storage.tables.jobs import Schedule, ScheduleRun
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Transaction

KEPT = (ScheduleStatus.ACTIVE, ScheduleStatus.PAUSED)
CONFIRMED = (*KEPT, ScheduleStatus.FINISHED)


def when_of(schedule: Schedule) -> When:
    return When.from_json(json.dumps(schedule.when))


def stored(when: When) -> Json:
    return dict(json.loads(when.to_json()))


def addresses_of(tx: Transaction, schedule: Schedule) -> list[Address]:
    current = (current_address(tx, Address.parse(text)) for text in schedule.addresses)
    return list(dict.fromkeys(current))


def origin_of(tx: Transaction, schedule: Schedule) -> Address:
    return current_address(tx, Address.parse(schedule.origin))


def shown_in(tx: Transaction, room: str, schedule: Schedule) -> bool:
    return room == schedule.room or any(room == to.room for to in addresses_of(tx, schedule))


def is_visible(ctx: AppContext, tx: Transaction, thread: Thread | None, schedule: Schedule) -> bool:
    """To whoever reads along there."""
    places = (origin_of(tx, schedule), *addresses_of(tx, schedule))
    return thread is not None and any(reads_along(ctx, tx, thread, place) for place in places)


def readable_schedule(ctx: AppContext, tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    """The schedule, if the actor may draw on its results."""
    schedule = find_schedule(tx, actor, schedule_id)
    if not is_visible(ctx, tx, actor.thread, schedule):
        require_manager(tx, actor, schedule)
    return schedule


def find_schedule(tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    schedule = tx.schedules.first(id=schedule_id.lower(), status=CONFIRMED)
    if schedule and (
        may_manage_schedule(actor.person, schedule)
        or (actor.thread and shown_in(tx, actor.thread.address.room, schedule))
    ):
        return schedule
    command = "schedules" if actor.thread else "countersign schedules list"
    missing = tr("There is no schedule {id}. `{command}` shows the ones that exist.")
    raise Refusal(missing.format(id=schedule_id, command=command))


def managed_schedule(tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    """The schedule, if the actor may run, change or end it."""
    schedule = find_schedule(tx, actor, schedule_id)
    require_manager(tx, actor, schedule)
    return schedule


def require_manager(tx: Transaction, actor: Actor, schedule: Schedule) -> None:
    if not may_manage_schedule(actor.person, schedule):
        raise Refusal(tr("Only {name} or an admin can do that.", name=name_of(tx, schedule.owner)))


def listed_for(ctx: AppContext, tx: Transaction, actor: Actor) -> list[Schedule]:
    """This chat's, and in a direct chat all of their own. Nobody is shown another's reminders."""

    def is_listed(one: Schedule) -> bool:
        if one.owner == actor.person.id:
            return actor.direct or is_visible(ctx, tx, actor.thread, one)
        return not is_reminder(one) and is_visible(ctx, tx, actor.thread, one)

    return list(filter(is_listed, tx.schedules.all("created_at id", status=KEPT)))


def schedule_in(tx: Transaction, thread: Thread) -> list[Schedule]:
    """Those that were made in this thread, newest first, or the one whose post began it."""
    if not thread.root:
        return []
    room, wanted = thread.address.room, (ScheduleStatus.PROPOSED, *CONFIRMED)
    here = tx.schedules.all("-created_at", room=room, root=thread.root, status=wanted, phrase=None)
    if made := [one for one in here if not is_reminder(one)]:
        return made
    if missions := missions_in(tx, thread):
        return _behind_mission(tx, missions[0].id)
    if first := tx.posts.first(room=room, message=thread.root):
        return _behind_post(tx, tx.outbox.need(first.outbox_id))
    # A reminder that was set in passing does not make the thread its own.
    waiting = [one for one in here if one.status != ScheduleStatus.FINISHED]
    return waiting if waiting and tx.inbox.count(room=room, message=thread.root) else []


def schedules_meant(tx: Transaction, actor: Actor) -> list[Schedule]:
    if actor.thread is None:
        return []
    room, root = actor.thread.address.room, actor.thread.root
    if here := schedule_in(tx, actor.thread):
        return here
    # In a direct chat people write below a post, without replying to it.
    loose = actor.direct and not tx.posts.first(room=room, message=root)
    if not loose or stands_alone(tx, actor.thread):
        return []
    latest = tx.outbox.first("-id", room=room, droppable=False)
    answered = tx.outbox.first(room=room, root=root, droppable=False)
    return _behind_post(tx, latest) if latest and not answered else []


def _behind_post(tx: Transaction, post: OutboxItem) -> list[Schedule]:
    subject = post.subject or ""
    if subject.startswith(REMINDER_PREFIX):
        reminder_id = subject.removeprefix(REMINDER_PREFIX).partition(".")[0]
        return tx.schedules.all(id=reminder_id, status=KEPT)
    if subject.startswith(SCHEDULE_PREFIX):
        wanted = (ScheduleStatus.PROPOSED, *CONFIRMED)
        return tx.schedules.all(id=schedule_id_in(subject), status=wanted)
    return _behind_mission(tx, post.mission_id) if post.mission_id else []


def _behind_mission(tx: Transaction, mission_id: str) -> list[Schedule]:
    mission = tx.missions.need(mission_id)
    # Under a draft that waits, "move it to 8" is about the draft.
    if mission.schedule is None or mission.status in LIVE:
        return []
    return tx.schedules.all(id=mission.schedule, status=CONFIRMED)


def missions_of(tx: Transaction, run: ScheduleRun) -> list[Mission]:
    """Its own, then each retry or reopening of it."""
    missions = tx.missions.all(id=run.mission_id) if run.mission_id else []
    while missions and (again := tx.missions.first(parent=missions[-1].id, relation=AGAIN)):
        missions.append(again)
    return missions


def delivery_problems(ctx: AppContext, tx: Transaction, schedule: Schedule) -> dict[str, str]:
    """Each address that is out of reach, or that its latest run did not reach, and why."""
    latest = tx.missions.first("-created_at", schedule=schedule.id)
    failed = undelivered(ctx, tx, latest.id) if latest else {}
    reasons = {
        str(address): why_unreachable(ctx, tx, address) or failed.get(str(address))
        for address in addresses_of(tx, schedule)
    }
    return {address: reason for address, reason in reasons.items() if reason}


def schedule_row(ctx: AppContext, tx: Transaction, schedule: Schedule) -> Json:
    when, last = when_of(schedule), tx.schedule_runs.first("-id", schedule=schedule.id)
    newest = next((mission.id for mission in missions_of(tx, last)[-1:]), None) if last else None
    return {
        "id": schedule.id,
        "status": schedule.status,
        "when": describe(when),
        "timezone": when.zone.key,
        "next_run": schedule.next_due and schedule.next_due.astimezone(when.zone).isoformat(),
        "crew": schedule.crew,
        "to": [str(address) for address in addresses_of(tx, schedule)],
        "undelivered": delivery_problems(ctx, tx, schedule),
        "text": schedule.text,
        "owner": name_of(tx, schedule.owner),
        "input_from": schedule.input_from,
        "quiet": schedule.quiet,
        "pause_reason": schedule.pause_reason,
        "last_run": last and {"outcome": last.outcome, "mission": newest},
    }


def read_address(ctx: AppContext, text: str) -> Address:
    platform, colon, rest = text.strip().partition(":")
    chats = {name: can for name, can in sorted(ctx.settings.platforms.items()) if not can.is_local}
    try:
        address = Address.parse(platform.lower() + colon + rest)
    except ValueError as error:
        name = min(direct_platforms(ctx) or chats)
        example = f"{name}:{chats[name].chat_ids.example}"
        raise Refusal(tr("{cause}, as in {example}.", cause=error, example=example)) from error
    if address.platform not in chats:
        named = (one for one in chats if one in ctx.settings.usable_platforms)
        unknown = tr("{name} is not a chat platform. Use {platforms}.")
        raise Refusal(unknown.format(name=address.platform, platforms=listing(named, "or")))
    if problem := chats[address.platform].address_problem(address):
        raise Refusal(problem)
    if address.platform == NOTIFY and (address.topic or address.chat not in ctx.settings.notify):
        unknown = tr("{address} is not set up. An admin can add it under notify in config.yaml.")
        raise Refusal(unknown.format(address=str(address)))
    if address.platform == EMAIL:
        return Address(EMAIL, recipients(address.chat)[0][1].lower())
    return address


def is_outside(ctx: AppContext, address: Address) -> bool:
    """A mail address that is not under `people`. It gets only what has been approved."""
    listed = (entry.accounts for entry in ctx.settings.people.values())
    return address.platform == EMAIL and not any(address.room in one for one in listed)


def reachable(tx: Transaction, person: Person, address: Address) -> Address:
    """A person's own user id stands for their direct chat, whatever id that has."""
    if address.platform == EMAIL:
        # There is no chat to open, and `is_outside` would not know the address in another form.
        return address
    user = person.user_on(address.platform)
    if address.topic or user is None or address.chat not in (user, UNOPENED + user):
        return address
    account = tx.accounts.get(f"{address.platform}:{user}")
    return Address(address.platform, (account and account.direct_chat) or UNOPENED + user)


def may_use(
    ctx: AppContext, tx: Transaction, person: Person, address: Address, room: str, root: str = ""
) -> bool:
    """We cannot tell who is in which chat, so having written there is the proof.

    `room` and `root` are the thread in which they asked.
    """
    address = current_address(tx, reachable(tx, person, address))
    thread = {"root": address.topic} if is_one_thread(ctx, address) else {}
    if is_admin(person) or (address.room == room and (not thread or address.topic == root)):
        return True
    if ctx.settings.platforms[address.platform].is_local:
        return address.chat == person.id
    if address.platform in (EMAIL, NOTIFY):
        return is_member(person)
    user = person.user_on(address.platform)
    if user is None or not is_member(person):
        return False
    if address == reachable(tx, person, Address(address.platform, user)):
        return True
    rooms = names_of_room(tx, address.room)
    return tx.inbox.first(room=rooms, user=user, **thread) is not None
