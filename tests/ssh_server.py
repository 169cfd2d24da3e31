"""A real sshd on loopback, with keys, config and a home folder of its own. Nothing of the user's is read."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# As Windows' sshd starts a command.
_THROUGH_CMD = """
import os, subprocess, sys
os.environ["LOCALAPPDATA"] = sys.argv[1]
sys.exit(subprocess.call('cmd.exe /c "%s"' % os.environ["SSH_ORIGINAL_COMMAND"]))
"""
_PASSED_ON = ("VK_ICD_FILENAMES", "DISPLAY", "OMP_NUM_THREADS")


def why_no_server():
    if sys.platform == "win32":
        return "the test server is not set up on Windows"
    return next((f"{tool} is not installed" for tool in ("ssh", "ssh-keygen", "sshd") if not _tool(tool)), None)


def _tool(name):
    return shutil.which(name, path=os.pathsep.join([os.defpath, "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"]))


class SshServer:
    """Put `path` on PATH: its `ssh` is the system's, with the config here in place of the user's.

    The hosts are `far`, `stranger` (its key is not known), `changed`, `keyless`, `off`, and those from `add_host`.
    """

    def __init__(self, folder):
        self.folder, self.home, self.config = folder, folder / "far home é", folder / "config"
        self.cache = self.home / "cache" / "received"
        self.path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        for each in (self.home, folder / "bin"):
            each.mkdir(parents=True)
        self._script(folder / "bin" / "ssh", f'exec {_tool("ssh")} -F {shlex.quote(str(self.config))} "$@"')
        # A port that is bound and not listened on refuses connections, and is nobody else's.
        self._closed = socket.socket()
        self._closed.bind(("127.0.0.1", 0))
        self.closed_port = self._closed.getsockname()[1]
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "known_hosts").write_text(f"server {self._key('host')}changed {self._key('other')}")
        self._helpers = []
        self._hosts = [
            ("stranger", "HostKeyAlias stranger"),
            ("changed", "HostKeyAlias changed"),
            ("keyless", f'IdentityFile "{folder}/other"'),
            ("off", f"Port {self.closed_port}"),
        ]
        self.add_host("far")
        self._start()

    def add_host(self, name, command=None):
        """`command` is a shell command that takes the place of whatever the client asks for."""
        forced = f'command="{self._script(self.folder / f"{name}.sh", command)}" ' if command else ""
        with (self.folder / "authorized_keys").open("a") as file:
            file.write(forced + self._key(f"{name}.key"))
        self._hosts.append((name, f'IdentityFile "{self.folder}/{name}.key"'))
        hosts = "".join(f"Host {host}\n  {line}\n" for host, line in self._hosts)
        # It turns the checking of host keys off, as some users do.
        self.config.write_text(
            f"{hosts}Host *\n  HostName 127.0.0.1\n  Port {self.port}\n  User {getpass.getuser()}\n"
            f'  HostKeyAlias server\n  UserKnownHostsFile "{self.folder}/known_hosts"\n'
            f'  GlobalKnownHostsFile /dev/null\n  IdentityFile "{self.folder}/none"\n  IdentitiesOnly yes\n'
            "  IdentityAgent none\n  StrictHostKeyChecking no\n  NoHostAuthenticationForLocalhost yes\n"
        )

    def add_windows(self, name, winpy, local_app_data):
        """The rig's cmd is its shell."""
        # While one Windows process lives, the others need not start Wine afresh.
        waiting = [winpy, "-c", "import sys; print(flush=True); sys.stdin.read()"]
        self._helpers.append(helper := subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        helper.stdout.readline()
        (script := self.folder / "through_cmd.py").write_text(_THROUGH_CMD)
        command = shlex.join([str(winpy), f"Z:{script}", "Z:" + str(local_app_data).replace("/", "\\")])
        self.add_host(name, f"unset ONNXSCOPE_HOME; exec {command}")

    def sessions(self):
        """The processes of sshd that serve a client."""
        return [each for each in psutil.Process(self._process.pid).children(True) if each.name().startswith("sshd")]

    def workers(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                line = " ".join(process.cmdline()).replace("\\", "/")
                found += [process] if str(self.folder) in line and line.endswith("start.py") else []
        return found

    def drop_links(self):
        for process in self.sessions():
            with suppress(psutil.Error):
                process.kill()

    def stop(self):
        self.drop_links()
        self._process.terminate()
        self._process.wait()
        self._closed.close()
        for helper in self._helpers:
            with helper:
                helper.stdin.close()

    def _start(self):
        variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        variables |= {"HOME": self.home, "ONNXSCOPE_HOME": self.home}
        settings = " ".join(f'"{name}={value}"' for name, value in variables.items())
        (config := self.folder / "sshd_config").write_text(
            f'ListenAddress 127.0.0.1:{self.port}\nHostKey "{self.folder}/host"\nPidFile none\nStrictModes no\n'
            f'AuthorizedKeysFile "{self.folder}/authorized_keys"\nAuthenticationMethods publickey\nPermitUserRC no\n'
            f"UsePAM no\nSetEnv {settings}\n"
        )
        if os.geteuid() == 0:  # Only the system's service would make it.
            Path("/run/sshd").mkdir(0o755, exist_ok=True)
        log = self.folder / "sshd.log"
        log.touch()
        self._process = subprocess.Popen([_tool("sshd"), "-D", "-f", config, "-E", log], stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + 30
        while "listening" not in log.read_text():
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def _key(self, name):
        subprocess.run([_tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        return (self.folder / f"{name}.pub").read_text()

    @staticmethod
    def _script(path, text):
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path
