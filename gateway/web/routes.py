"""Every page, and the right that it needs. What a person may see or do there is core's to say."""

from dataclasses import dataclass

from core.people.identity import ADMIN, APPROVER, MEMBER, Person

Right = tuple[str, ...] | None
"""Any one of these roles will do."""

PUBLIC: Right = None
SIGNED_IN: Right = ()
ASKERS: Right = (MEMBER,)
OVERSEERS: Right = (APPROVER, ADMIN)
ADMINS: Right = (ADMIN,)


def may_open(person: Person, right: Right) -> bool:
    return not right or not person.roles.isdisjoint(right)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    right: Right
    handler: str
    """MODULE.FUNCTION in `gateway.web.pages`."""
    again: str = ""
    """The page that shows a refused form once more, with what was typed."""
    takes_files: bool = False


ROUTES = (
    Route("GET", "/login", PUBLIC, "sign_in.explain"),
    Route("GET", "/login/{secret}", PUBLIC, "sign_in.offer"),
    Route("POST", "/login/{secret}", PUBLIC, "sign_in.enter"),
    Route("POST", "/logout", SIGNED_IN, "sign_in.leave"),
    Route("GET", "/r/{token}", PUBLIC, "receipt.show"),
    Route("GET", "/r/{token}/bundle.zip", PUBLIC, "receipt.download"),
    Route("GET", "/signing-key.pem", PUBLIC, "receipt.public_key"),
    Route("GET", "/live/{topic}", SIGNED_IN, "live.stream"),
    Route("GET", "/chat", SIGNED_IN, "chat.show"),
    Route("POST", "/chat", SIGNED_IN, "chat.send", "chat.show", takes_files=True),
    Route("POST", "/chat/tap", SIGNED_IN, "chat.tap"),
    Route("GET", "/chat/files/{post}/{number}", SIGNED_IN, "chat.posted_file"),
    Route("GET", "/chat/attachments/{file}", SIGNED_IN, "chat.attached_file"),
    Route("GET", "/edit/{revision}", SIGNED_IN, "editing.show"),
    Route("POST", "/edit/{revision}", SIGNED_IN, "editing.save", "editing.show"),
)


@dataclass(frozen=True)
class Section:
    path: str
    title: str
    group: str

    @property
    def right(self) -> Right:
        return next(r.right for r in ROUTES if (r.method, r.path) == ("GET", self.path))


MENU = (Section("/chat", "Chat", ""),)
