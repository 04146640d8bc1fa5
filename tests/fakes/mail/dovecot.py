"""A real Dovecot in a temporary folder: IMAP with TLS, and LMTP for delivery."""

import asyncio
import getpass
import grp
import os
import shutil
import signal
from contextlib import suppress

from tests.fakes.gateway import free_port
from tests.fakes.server import until

PROGRAM = shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
INSTALL = "Dovecot is missing: apt-get install dovecot-imapd dovecot-lmtpd"
PASSWORD = "password-of-the-mailbox"
_SETTINGS = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap lmtp
ssl = yes
ssl_cert = <{certificate}
ssl_key = <{certificate}
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
first_valid_uid = 1
mail_max_userip_connections = 100
{extra}
namespace inbox {{
  inbox = yes
  mailbox Entwürfe {{
    special_use = \\Drafts
    auto = subscribe
  }}
  mailbox Versandt {{
    special_use = \\Sent
    auto = subscribe
  }}
}}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2.conf
}}
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
"""
_OAUTH = """
introspection_mode = post
introspection_url = {url}
username_attribute = email
active_attribute = active
active_value = true
"""


class Dovecot:
    """Any user has a mailbox. Its special folders are Entwürfe and Versandt."""

    def __init__(self, folder, certificate, introspection_url):
        self.folder, self._certificate, self._oauth = folder, certificate, introspection_url
        self.port, self.plain_port, self.lmtp_port = free_port(), free_port(), free_port()
        self._process = None

    async def start(self, *, idle=True):
        user = "nobody" if os.geteuid() == 0 else getpass.getuser()
        group = "nogroup" if os.geteuid() == 0 else grp.getgrgid(os.getgid()).gr_name
        extra = [] if idle else ["imap_capability = IMAP4rev1 SASL-IR SPECIAL-USE"]
        if os.geteuid():
            extra += [f"default_{kind}_user = {user}" for kind in ("login", "internal")]
            extra.append(f"default_internal_group = {group}")
        (self.folder / "mail").mkdir(exist_ok=True)
        shutil.chown(self.folder / "mail", user)
        (self.folder / "oauth2.conf").write_text(_OAUTH.format(url=self._oauth))
        known = {"user": user, "group": group, "password": PASSWORD, "extra": "\n".join(extra)}
        settings = _SETTINGS.format(certificate=self._certificate, **known, **vars(self))
        (path := self.folder / "dovecot.conf").write_text(settings)
        self._process = await asyncio.create_subprocess_exec(
            PROGRAM, "-F", "-c", path, start_new_session=True
        )
        await until(self._answers)

    async def _answers(self):
        assert self._process.returncode is None, "Dovecot ended."
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self.lmtp_port)
            await reader.readline()
            writer.close()
            return True
        return False

    async def stop(self):
        """Every connection is cut."""
        if self._process and self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            await self._process.wait()
            (self.folder / "run" / "master.pid").unlink(missing_ok=True)

    def renumber(self, address):
        """As after a move to another server: a new UIDVALIDITY, and the mails counted afresh."""
        maildir = self.folder / "mail" / address / "Maildir"
        for path in [*maildir.glob("dovecot.*"), maildir / "dovecot-uidlist"]:
            path.unlink(missing_ok=True)
