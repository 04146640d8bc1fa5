"""The statuses and kinds that rows hold."""

from enum import StrEnum, auto


class _Upper(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name


class InboxStatus(_Upper):
    NEW = auto()
    JOINED = auto()
    """Triaged together with an earlier item."""
    HELD = auto()
    """Waits for budget."""
    ASKED = auto()
    HANDLED = auto()
    IGNORED = auto()
    HEARD = auto()
    """Said to others in a thread, and kept only as that thread's context."""
    REFUSED = auto()
    WITHDRAWN = auto()
    FAILED = auto()


class MissionStatus(_Upper):
    DRAFT = auto()
    RUNNING = auto()
    WAITING_APPROVAL = auto()
    COMPLETED = auto()
    REJECTED = auto()
    CANCELLED = auto()
    FAILED = auto()


LIVE = (MissionStatus.DRAFT, MissionStatus.RUNNING, MissionStatus.WAITING_APPROVAL)


class ApprovalStatus(_Upper):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    NEEDS_CHANGES = auto()
    EXPIRED = auto()
    CANCELLED = auto()


class ApprovalKind(_Upper):
    EMAIL_DRAFT = auto()
    TRADE_SIMULATION = auto()
    REPORT_EXPORT = auto()
    FOLLOW_UP = auto()
    FORM_ACTION = auto()
    TOOL_CALL = auto()
    MEMORY = auto()
    SKILL = auto()
    KNOWLEDGE = auto()
    EXTERNAL = auto()
    STANDING = auto()


class StandingStatus(_Upper):
    ACTIVE = auto()
    EXPIRED = auto()
    REVOKED = auto()
    LAPSED = auto()
    """Too few of its signers may still decide."""
    RESTORED = auto()
    """It came back with a backup."""
    ERASED = auto()


class DeliverableKind(_Upper):
    REPORT = auto()
    DRAFT = auto()
    TRADE_JOURNAL = auto()
    BUG_REPORT = auto()


class Choice(_Upper):
    APPROVE = auto()
    REJECT = auto()
    REQUEST_CHANGES = auto()


class CallStatus(_Upper):
    STARTED = auto()
    WAITING = auto()
    FINISHED = auto()
    FAILED = auto()
    LOST = auto()
    """It started, and its outcome is unknown."""


class JobKind(_Upper):
    TRIAGE_INBOX = auto()
    RUN_MISSION = auto()
    RESUME_AFTER_APPROVAL = auto()
    APPLY_EDIT = auto()
    WATCH_APPROVAL = auto()
    WATCH_QUESTION = auto()
    WATCH_DEADLINE = auto()
    RUN_SCHEDULE = auto()
    RELEASE_BUDGET = auto()
    PROPOSE_MEMORY = auto()
    WRITE_SKILL = auto()
    TIDY_UP = auto()
    DISPATCH = auto()
    CALL_BACK = auto()
    FILE_SENT_MAIL = auto()
    OPEN_MAIL_THREAD = auto()
    WAKE_GOAL = auto()


class JobStatus(_Upper):
    QUEUED = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class OutboxStatus(_Upper):
    PENDING = auto()
    SENT = auto()
    DROPPED = auto()
    FAILED = auto()


class GoalStatus(_Upper):
    PROPOSED = auto()
    OPEN = auto()
    MET = auto()
    STOPPED = auto()
    EXPIRED = auto()
    OUT_OF_BUDGET = auto()


class ScheduleStatus(_Upper):
    PROPOSED = auto()
    ACTIVE = auto()
    PAUSED = auto()
    FINISHED = auto()
    DELETED = auto()
