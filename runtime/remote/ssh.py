"""The system's OpenSSH client: how it is started, and what its failures mean."""

import os
import re
import subprocess
import sys

from ...model.errors import InputError
from ..results import LINK, Failure, MachineError
from ..spawning import spawn

OWN_FAILURE = 255
"""ssh's exit status when the fault is its own, and not the command's."""
# On the command line, these win over the user's config.
_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    # A shared connection may have been opened without that check, and Windows' client cannot share one.
    "ControlMaster=no",
    "ControlPath=none",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "PermitLocalCommand=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
    "LogLevel=ERROR",
)
# ssh may hand the name to a shell, in the user's ProxyCommand.
_HOST = re.compile(r"(ssh://)?(\w[\w.@\\+-]*@)?[\w\[:][\w.:%\[\]-]*")
_IS_IT_ON = "Check that it is on and in reach, and that `ssh {host}` works."
_SIGNS = (
    (
        "IDENTIFICATION HAS CHANGED|Host key for .* has changed|REVOKED",
        "showed another host key than before, so nothing was sent to it.",
        "Someone may be posing as it. If you know why its key changed, `ssh {host}` says which old key to remove.",
    ),
    (
        "Host key verification failed|host key is known",
        "has a host key that is not known here, so nothing was sent to it.",
        "Run `ssh {host}` once, check the key's fingerprint and accept it. It must be saved in a known_hosts file.",
    ),
    (
        "Permission denied \\(|Too many authentication failures",
        "accepted none of your keys.",
        "onnxscope never asks for a password. Add your public key there, and unlock the key with `ssh-add`, "
        "until `ssh {host}` asks for nothing.",
    ),
    ("Could not resolve hostname", "cannot be found: its host name is not known.", _IS_IT_ON),
    (
        "Connection refused",
        "refused the connection.",
        "Start its OpenSSH server, and check that `ssh {host}` works.",
    ),
    ("timed out|No route to host|unreachable|Host is down", "cannot be reached.", _IS_IT_ON),
    ("[Bb]ad configuration|Bad owner", "cannot be reached: ssh refuses your config.", "`ssh {host}` says why."),
)


def valid_host(host: str) -> str:
    if not _HOST.fullmatch(host := host.strip()):
        raise InputError(
            f"'{host}' is not a host. Give a name from your SSH config, USER@HOST or ssh://USER@HOST:PORT, "
            "with no options."
        )
    return host


def start_ssh(name: str, host: str, command: str) -> "subprocess.Popen[bytes]":
    """`name` is the runtime's."""
    options = (word for option in _OPTIONS for word in ("-o", option))
    try:
        arguments = [_client(), "-T", "-e", "none", *options, "--", valid_host(host), command]
        return spawn(arguments, stderr=subprocess.PIPE)
    except OSError as error:
        get = "Add 'OpenSSH Client' under Optional features in Settings" if sys.platform == "win32" else "Install it"
        raise machine_error(name, "cannot be reached: OpenSSH's client, ssh, is missing here.", f"{get}.") from error


def _client() -> str:
    """Never one in the current folder, which Windows would search first and which may have come with a model."""
    if sys.platform != "win32":
        return "ssh"
    windows_own = os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "OpenSSH", "ssh.exe")
    on_path = (os.path.join(folder, "ssh.exe") for folder in os.get_exec_path() if os.path.isabs(folder))
    return next(filter(os.path.isfile, on_path), windows_own)


def machine_error(name: str, what: str, advice: str) -> MachineError:
    """Only `advice` may name the host, and only as `ssh HOST`, which is what bundles take out."""
    return MachineError(name, Failure(LINK, f"The machine '{name}' {what}", blame="machine", blame_reason=advice))


def not_connected(name: str, host: str, said: str) -> MachineError:
    """`said` is ssh's standard error. It has addresses and user names, so it is not passed on."""
    found = ((what, advice) for sign, what, advice in _SIGNS if re.search(sign, said))
    what, advice = next(found, ("cannot be reached.", "`ssh {host}` says why."))
    return machine_error(name, what, advice.format(host=host))


def full_disk(name: str) -> MachineError:
    return machine_error(name, "has a full disk.", f"Make room there, or run `onnxscope runtimes clear {name}`.")


def refused(name: str, reason: str) -> MachineError:
    """The folder is not named, since its path has the user's name in it."""
    advice = "Delete onnxscope's cache there, or give it another folder by setting ONNXSCOPE_HOME there."
    return machine_error(name, f"cannot keep files in its cache ({reason}).", advice)


def garbled(name: str, host: str) -> MachineError:
    advice = f"Something that starts with `ssh {host}` keeps printing. Have it print only in interactive shells."
    return machine_error(name, "mixed other output into an answer.", advice)


def dropped(name: str, host: str) -> MachineError:
    return machine_error(name, "went out of reach: the link to it dropped.", _IS_IT_ON.format(host=host))
