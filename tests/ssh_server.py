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
        (folder / "known_hosts").write_text(f"server {self._key('host')}changed {self._key('other')}")
        self._helpers = []
        self._hosts = [
            ("stranger", "HostKeyAlias stranger"),
            ("changed", "HostKeyAlias changed"),
            ("keyless", f'IdentityFile "{folder}/other"'),
            ("off", f"Port {self.closed_port}"),
        ]
        assert any(self._start() for _ in range(5)), (folder / "sshd.log").read_text()
        self.add_host("far")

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
        found = []
        for process in psutil.Process(self._process.pid).children(True):
            with suppress(psutil.Error):
                found += [process] * process.name().startswith("sshd")
        return found

    def workers(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                line = " ".join(process.cmdline()).replace("\\", "/")
                found += [process] if str(self.folder) in line and line.endswith("start.py") else []
        return found

    def drop_links(self, silently=False):
        for process in self.sessions():
            with suppress(psutil.Error):
                process.suspend() if silently else process.kill()

    def wait_until_clean(self):
        """Until no worker is left, nor a folder of one."""
        deadline = time.monotonic() + 120
        while left := [*self.workers(), *self.cache.glob("work/*")]:
            assert time.monotonic() < deadline, left
            time.sleep(0.05)

    def reset(self):
        self.drop_links()
        self.wait_until_clean()
        shutil.rmtree(self.cache, ignore_errors=True)

    def stop(self):
        self.drop_links()
        self._process.terminate()
        self._process.wait()
        self._closed.close()
        for helper in self._helpers:
            with helper:
                helper.stdin.close()

    def _start(self):
        """False if it did not start, as when another program has taken the port meanwhile."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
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
        log.write_text("")
        command = [_tool("sshd"), "-f", config, "-E", log]
        # From OpenSSH 9.8 on, it shuts out an address for a while after refused keys and killed sessions.
        lenient = ["-o", "PerSourcePenalties=no"]
        command += lenient if subprocess.run([*command, *lenient, "-t"], capture_output=True).returncode == 0 else []
        self._process = subprocess.Popen([*command, "-D"], stdin=subprocess.DEVNULL)
        while "Server listening" not in log.read_text():
            if self._process.poll() is not None:
                return False
            time.sleep(0.02)
        return True

    def _key(self, name):
        subprocess.run([_tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        return (self.folder / f"{name}.pub").read_text()

    @staticmethod
    def _script(path, text):
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path
