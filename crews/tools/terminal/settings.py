"""The `tools.terminal` section of config.yaml."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from core.contracts.section import Duration, Section


class SshSettings(Section):
    host: str = Field(pattern=r"^[\w:][\w.:-]*$", description="The machine that runs commands.")
    user: str = Field(pattern=r"^\w[\w.@-]*$", description="An account there with few rights.")
    port: int = Field(22, ge=1, le=65535, description="The SSH port.")
    key: str = Field(
        "ssh/id_ed25519",
        description="The private key, without a passphrase. "
        "A relative path starts at the home folder.",
    )
    known_hosts: str = Field(
        "ssh/known_hosts", description="The file with the machine's host key. No other is accepted."
    )
    folder: str = Field(
        ".countersign-work",
        min_length=1,
        description="Where that machine has a work folder during a command. "
        "A relative path starts at the account's home.",
    )


class TerminalSettings(Section):
    backend: Literal["bubblewrap", "ssh", "docker", "apptainer", "modal", "daytona", "vercel"] = (
        Field("bubblewrap", description="Where `terminal_exec` runs commands.")
    )
    image: str = Field(
        "",
        pattern=r"^[^\x00-\x1f]*$",
        description="What commands run in. `docker` and `apptainer` need one. The hosted "
        "sandboxes have a default.",
    )
    timeout: Duration = Field(
        timedelta(seconds=60), gt=timedelta(0), description="How long one command may run."
    )
    memory_mb: int = Field(1024, ge=32, description="The address space of each process, in MiB.")
    processes: int = Field(64, ge=8, description="How many processes a command may have at once.")
    output_kb: int = Field(
        64, ge=1, description="A command that prints more than this, in KiB, is stopped."
    )
    folder_mb: int = Field(128, ge=1, description="The size of a mission's work folder, in MiB.")
    keep: Duration = Field(
        timedelta(days=14),
        gt=timedelta(0),
        description="A work folder is deleted when it has been unused for this long.",
    )
    ssh: SshSettings | None = Field(None, description="The machine for `backend: ssh`.")

    @model_validator(mode="after")
    def _ssh_needs_a_machine(self) -> Self:
        if (self.backend == "ssh") != (self.ssh is not None):
            raise ValueError(
                "set both `backend: ssh` and `ssh: {host: ..., user: ...}`, or neither"
            )
        return self

    @model_validator(mode="after")
    def _image_fits_the_backend(self) -> Self:
        if self.backend in ("docker", "apptainer") and not self.image:
            raise ValueError(f"`backend: {self.backend}` needs an `image` to run commands in")
        if self.backend in ("bubblewrap", "ssh") and self.image:
            raise ValueError(
                f"`backend: {self.backend}` uses no `image`. Remove it, or set `backend: docker`"
            )
        return self
