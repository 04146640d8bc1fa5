"""What a request for work holds, for triage or for a crew."""

import base64

from pydantic import Field

from core.base.errors import BadRequest
from core.base.files import File
from core.contracts.events import Quote
from core.services.tasks import Task
from gateway.web.api.dependencies import Given


class Quoted(Given):
    source: str = Field(max_length=200, examples=["e-mail from Dana"])
    text: str


class Attached(Given):
    name: str = Field(min_length=1, max_length=255, examples=["invoice.pdf"])
    media_type: str = Field("", max_length=255)
    base64: str


class NewTask(Given):
    text: str = Field(min_length=1, description="What should be done, in the caller's own words.")
    quotes: list[Quoted] = Field(
        [], max_length=100, description="Words of others. A model reads them as evidence only."
    )
    files: list[Attached] = Field([], description="They count towards the body's 8 MB.")

    def task(self) -> Task:
        return Task(
            text=self.text,
            quotes=tuple(Quote(quote.source, quote.text) for quote in self.quotes),
            files=tuple(map(_decoded, self.files)),
        )


def _decoded(file: Attached) -> File:
    try:
        data = base64.b64decode("".join(file.base64.split()), validate=True)
    except ValueError as error:
        raise BadRequest(f"{file.name} is not in base64. Encode its bytes again.") from error
    return File(file.name, file.media_type, data)
