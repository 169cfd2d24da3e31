"""What it costs to use another machine: the bytes that are sent, and a warm `inspect` against the local one.

    python benchmarks/machines.py MODEL.onnx [-p ID] [--rounds N]

The other machine is this one, behind an sshd that the script starts on loopback. ssh itself counts the bytes.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from startup import race

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from ssh_server import SshServer, why_no_server

ONNXSCOPE = [sys.executable, "-P", "-m", "onnxscope.app"]


def traffic(server: SshServer, command: list[str]) -> tuple[int, int]:
    """The bytes sent and received, by the account that ssh gives with -v."""
    counting, log = server.folder / "counting", server.folder / "counting.log"
    counting.mkdir(exist_ok=True)
    log.write_text("")
    ssh, log_option = shlex.quote(str(server.folder / "bin" / "ssh")), shlex.quote(str(log))
    # As a child of the script, it lives to give that account.
    (counting / "ssh").write_text(f'#!/bin/sh\n{ssh} -v -E {log_option} "$@"\n')
    (counting / "ssh").chmod(0o755)
    variables = os.environ | {"PATH": f"{counting}{os.pathsep}{server.path}"}
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=variables)
    counts = re.findall(r"Transferred: sent (\d+), received (\d+)", log.read_text())
    if not counts:
        sys.exit("ssh gave no account of its bytes.")
    return sum(int(sent) for sent, _ in counts), sum(int(received) for _, received in counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("-p", dest="providers", action="append")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if reason := why_no_server():
        sys.exit(f"It cannot run here: {reason}.")
    with tempfile.TemporaryDirectory() as folder:
        server = SshServer(Path(folder, "sshd"))
        try:
            os.environ |= {"ONNXSCOPE_HOME": f"{folder}/home", "PATH": server.path, "ORT_DISABLE_TELEMETRY": "1"}
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            add = [*ONNXSCOPE, "runtimes", "add", "far", "--ssh", "far", "--python", sys.executable]
            subprocess.run(add, check=True, stdout=subprocess.DEVNULL)
            inspect, providers = [*ONNXSCOPE, "inspect", str(arguments.model), "-p"], arguments.providers or ["cpu"]
            print(f"{arguments.model.name} has {arguments.model.stat().st_size / 1e6:.1f} MB")
            for turn in ("first", "second"):
                sent, received = traffic(server, [*inspect, f"{providers[0]}@far"])
                print(f"  the {turn} run sends {sent / 1e6:.2f} MB and receives {received / 1e6:.2f} MB")
            for each in providers:
                title = f"A warm inspect -p {each}@far, against -p {each}. CPU time leaves out the other machine's"
                race(title, [*inspect, f"{each}@far"], [*inspect, each], 1.5, arguments.rounds)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
