"""The stage's gateway: its settings, its clock, and the commands of whoever runs it."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import aiohttp
import yaml

from tests.fakes.chat import PEOPLE
from tests.fakes.gateway import COMMAND, METRICS_TOKEN, GatewayProcess
from tests.fakes.server import until
from tests.stage.commands import Mistake, argument, command

_MODEL_TIMEOUT = "365d"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Gateway:
    def __init__(self, home, chats, model, mail_host, config_file, stopping):
        self.chats = chats.values()
        self.process = GatewayProcess(home)
        self.process.env |= model.env | {"COUNTERSIGN_METRICS_TOKEN": METRICS_TOKEN}
        self.people = None
        self.keep, self.stopping = False, stopping
        self._ahead = timedelta()
        self._restarting = asyncio.Lock()
        (home / "crews").mkdir()
        if mail_host:
            mail_host.connect(self.process)
            mail_host.settings["crews"] = ["support_reply", "life_admin"]
            mail_host.settings["new_mail_to"] = chats["slack"].address("other")
            mail_host.settings["new_mail_crew"] = "support_reply"
        try:
            self._configure(yaml.safe_load(config_file.read_text()) if config_file else {})
        except (yaml.YAMLError, ValueError, TypeError, AttributeError) as error:
            raise Mistake(
                f"{config_file} is not laid out as docs/settings.md says: {error}"
            ) from None

    def _configure(self, given):
        config = self.process.config
        config |= {key: value for key, value in (given or {}).items() if value is not None}
        for chat in self.chats:
            self.process.connect(chat)
            for name in config["people"].keys() & PEOPLE:
                config["people"][name][chat.platform] = chat.users[name]
        for name, person in config["people"].items() if "mail" in config else ():
            person.setdefault("email", f"{name}@shop.example")
        for model in _models(config):
            model["timeout"] = _MODEL_TIMEOUT
            # With a server of its own, a named model's requests would not be parked.
            model.pop("url", None)
            model.pop("key_variable", None)
        self.process.write_config()
        # From here on the file is the player's.
        self.process.config = None

    @property
    def running(self):
        return bool(self.process.process) and self.process.process.returncode is None

    async def start(self):
        earlier = len(self.process.log)
        try:
            await self.process.start(later=f"{self._ahead.total_seconds():.0f}s", ready=False)
            await until(lambda: not self.running or all(chat.listening for chat in self.chats))
            assert self.running
        except AssertionError:
            said = self.process.log[earlier:].strip()
            raise Mistake(f"The gateway did not start. Mend this, and try again:\n{said}") from None
        self._config = yaml.safe_load((self.process.home / "config.yaml").read_text()) or {}

    async def end(self):
        if self.running:
            with suppress(TimeoutError, ProcessLookupError):
                await asyncio.wait_for(self.process.terminate(), 30)
        await self.process.kill()

    async def busy(self, parked):
        """It has work besides the jobs that wait for parked requests."""
        try:
            page = await self.process.metrics()
        except aiohttp.ClientError:
            return self._restarting.locked()

        def total(name):
            return sum(map(float, re.findall(rf"(?m)^countersign_{name}(?:{{.*}})? (\S+)", page)))

        return total("jobs_due") or total("outbox_pending") or total("jobs_running") > parked

    @command(argument("duration", nargs="?", help="such as 90s, 20m, 15h or 2d12h"))
    async def clock(self, given):
        """Show the time, or move it forward, which restarts the gateway: clock [15h]"""
        if not given.duration:
            return self._time()
        if not re.fullmatch(r"(\d{1,4}[smhd])+", given.duration):
            raise Mistake("The clock only moves forward, by a duration such as 20m, 15h or 2d12h.")
        for number, unit in re.findall(r"(\d+)(\w)", given.duration):
            self._ahead += timedelta(seconds=int(number) * _SECONDS[unit])
        return await self._restart(self.end)

    @command(argument("--kill", action="store_true", help="with SIGKILL, as in a crash"))
    async def restart(self, given):
        """Restart the gateway, which reads config.yaml and the crews again: restart [--kill]"""
        return await self._restart(self.process.kill if given.kill else self.end)

    @command()
    async def countersign(self, given):
        """Run a command on the stage's home: countersign missions list"""
        return await self._run(given.words[1:], given)

    @command()
    async def login(self, given):
        """Print a link that signs in to the control room"""
        return await self._run(["login"], given)

    @command(argument("--lines", type=int, default=40, help="default: 40; 0 for all"))
    async def log(self, given):
        """Show the end of the gateway's log: log [--lines N]"""
        return "\n".join(self.process.log.splitlines()[-given.lines :])

    @command(argument("--keep", action="store_true", help="keep the scratch home and the log"))
    async def stop(self, given):
        """Stop the stage and delete its scratch home: stop [--keep]"""
        self.keep = given.keep
        self.stopping.set()

    async def _restart(self, end):
        async with self._restarting:
            await end()
            await self.start()
        lines = [f"The gateway has restarted. {self._time()}"]
        if not all("timeout" in model for model in _models(self._config)):
            lines.append(
                f"A parked request will time out. Give each model `timeout: {_MODEL_TIMEOUT}` "
                "under `models` in config.yaml, and restart."
            )
        return "\n\n".join([*lines, await self.people.outcome()])

    def _time(self):
        zone = self._config.get("timezone")
        now = (datetime.now(UTC) + self._ahead).astimezone(ZoneInfo(zone) if zone else None)
        ahead = f", {self._ahead} ahead of the real time" if self._ahead else ""
        return f"It is {now:%a %-d %b %Y, %H:%M %Z}{ahead}."

    async def _run(self, words, given):
        # Unlike GatewayProcess.cli, it runs in the player's folder and ends with its caller.
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            COMMAND,
            *words,
            env=self.process.env,
            cwd=given.cwd,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        try:
            out, err = await child.communicate(given.stdin.encode())
        finally:
            if child.returncode is None:
                child.kill()
                await child.wait()
        output = (out + err).decode(errors="replace")
        if child.returncode:
            raise Mistake(output, child.returncode)
        return output


def _models(config):
    models = config["models"] = config.get("models") or {}
    return [models, *(models.get("named") or {}).values()]
