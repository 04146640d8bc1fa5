"""Commands in an Apptainer container, which needs no daemon and no root."""

import os
import shutil
from pathlib import Path

from core.base.paths import expanded
from crews.tools.terminal.backend import WORK, Backend
from crews.tools.terminal.execution import Execution
from crews.tools.terminal.process import PATH, run_process

# The kernel counts these with the command's. There are about 13, and more on a busy machine.
_OWN_THREADS = 24


class Apptainer(Backend):
    remedy = (
        "Check that user namespaces are allowed, and that the gateway's account "
        "(nobody, if that is root) may read tools.terminal.image."
    )

    @property
    def _program(self) -> str:
        return shutil.which("apptainer", path=self.env.get("PATH")) or ""

    @property
    def _image(self) -> Path:
        return (self.home / expanded(self.settings.image)).absolute()

    def missing(self) -> str:
        if not self._program:
            return "There is no apptainer program. Install Apptainer, and put it on PATH."
        if not os.path.exists(self._image):  # noqa: PTH110
            return (
                f"There is no image at {self._image}. Make a SIF file with `apptainer pull`, "
                "and name it in tools.terminal.image."
            )
        return ""

    async def run(self, execution: Execution) -> None:
        argv = [
            *(self._program, "--silent", "exec", "--userns", "--containall", "--no-init"),
            # The machine's own apptainer.conf may share any of its folders with every container.
            *("--no-mount", "bind-paths,hostfs,home,cwd,sys", "--pwd", "/", "--no-eval"),
            *("--net", "--network", "none", "--hostname", "sandbox"),
            str(self._image),
            *execution.argv(WORK, processes=self.settings.processes + _OWN_THREADS),
        ]
        # conda installs the programs that open a SIF file beside it.
        path = f"{Path(self._program).resolve().parent}:{PATH}"
        await run_process(execution, argv, drop_root=True, path=path)
