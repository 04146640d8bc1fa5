"""What was left out of a request's material, as the card and the receipt say it.

A notice cannot be erased. So its words are all here, and only numbers are filled in.
"""

from collections.abc import Mapping
from enum import Enum

from core.base.codec import Json
from core.base.i18n import tr

LEFT_OUT = "left_out"
"""The field in which a tool's result counts what it lacks."""


class Omission(Enum):
    END_OF_ATTACHMENT = tr(
        "About the last {0}% of attached file {1} was not read, because it is too long for the "
        "model. Send the part that matters."
    )
    END_OF_QUOTE = tr(
        "Up to the last {0}% of a quoted message was not read, because it is too long for the "
        "model."
    )
    END_OF_RESULT = tr(
        "Up to the last {0}% of a page, a file or another result was not read, because it is too "
        "long for the model."
    )
    END_OF_EARLIER_WORK = tr(
        "Up to the last {0}% of an earlier draft or report was not read, because it is too long "
        "for the model."
    )
    END_IN_TRIAGE = tr(
        "While the request was sorted, up to the last {0}% of a text was not read, because it is "
        "too long for the model."
    )
    SUMMARISED = tr("The work outgrew the model, so it went on from a summary of what it had read.")
    READ_IN_PARTS = tr(
        "A text was too long for the model, so it read that in parts and worked from its notes."
    )
    OLDER_CONVERSATION = tr("The older part of this conversation was not read word for word.")
    THREAD = tr("The thread above could not be read.")
    MIDDLE_OF_THREAD = tr(
        "Of the thread above, only the first and the latest {0} messages were read."
    )
    THREAD_FILES = tr("Of the files in this thread, only the latest {0} could be opened.")
    UNREAD_ATTACHMENTS = tr("Attached files that were not read: {0} of {1}.")
    FAILED_READS = tr("Pages, files or searches that could not be read: {0}.")
    ITEMS = tr("Files, pages or searches left out, because a step takes {1} at most: {0}.")
    MEMORIES = tr("Memories that may apply, but for which there was no room: {0:,}.")
    SKILL_FILES = tr("Files of a skill that were too long or could not be read: {0}.")
    PART_OF_FILE = tr("Part of a file was not read.")
    END_OF_PAYLOAD = tr("The last {0:,} characters of the webhook's payload were not read.")
    PAGE_CHARACTERS = tr("The last {0:,} characters of a web page were not read.")
    FEED_ENTRIES = tr("Entries at the end of a feed that were not read: {0:,}.")
    FILES_NOT_SEARCHED = tr("Files among the team's documents that were not searched: {0:,}.")
    FILES_PARTLY_SEARCHED = tr("Files among the team's documents searched only in part: {0:,}.")
    APPROVALS_AND_DEADLINES = tr("Further open approvals and deadlines, not listed: {0:,}.")

    def words(self, *numbers: int) -> str:
        return self.value.format(*numbers)


# These come with the size of a team, and would otherwise raise the risk of its every mission.
ROUTINE = (
    Omission.OLDER_CONVERSATION,
    Omission.MEMORIES,
    Omission.FEED_ENTRIES,
    Omission.FILES_NOT_SEARCHED,
    Omission.FILES_PARTLY_SEARCHED,
    Omission.APPROVALS_AND_DEADLINES,
)
_REPORTED_BY_TOOLS = (
    Omission.PART_OF_FILE,
    Omission.PAGE_CHARACTERS,
    Omission.FEED_ENTRIES,
    Omission.FILES_NOT_SEARCHED,
    Omission.FILES_PARTLY_SEARCHED,
    Omission.APPROVALS_AND_DEADLINES,
)


def left_out(counts: Mapping[Omission, int]) -> Json:
    """For a tool to add to its result, where the model reads it and core takes it to the card."""
    named = {omission.name.lower(): int(count) for omission, count in counts.items() if count}
    return {LEFT_OUT: named} if named else {}


def reported_in(result: Json) -> list[tuple[Omission, int]]:
    counts = result[LEFT_OUT] if isinstance(result.get(LEFT_OUT), dict) else {}
    found = ((omission, counts.get(omission.name.lower())) for omission in _REPORTED_BY_TOOLS)
    return [(omission, count) for omission, count in found if isinstance(count, int)]


def cut(text: str, longest: int) -> str:
    """The text, or its beginning and a line that says how much is missing."""
    if len(text) <= longest:
        return text
    return f"{text[:longest]}\n[cut here: {len(text) - longest:,} more characters were not shown]"
