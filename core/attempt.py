"""One attempt at a job. Its writes commit only while it is still the current attempt."""

from dataclasses import dataclass

from core.desk import Arguments, Desk, Result, UseCase
from storage.runner import check_attempt
from storage.tables.jobs import Job
from storage.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Attempt:
    desk: Desk
    job: Job
    person: str
    crew: str
    """"triage" for an inbox item's job."""

    @property
    def log(self) -> str:
        """The mission or inbox item that the work is recorded under."""
        return self.job.subject

    async def write(
        self,
        use_case: UseCase[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def fenced(tx: Transaction) -> Result:
            check_attempt(tx, self.job)
            return use_case(self.desk, tx, *args, **kwargs)

        return await self.desk.db.write(fenced)
