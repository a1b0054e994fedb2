"""The model's end of the bridge. It imports little, as it starts once for each command.

usage: desk.py RUN mcp info | mcp call TOOL JSON | task [done ANSWER]
"""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path


def connect(run: Path) -> socket.socket | None:
    bridge = socket.socket(socket.AF_UNIX)
    if bridge.connect_ex(str(run / "bridge.sock")) == 0:
        return bridge
    bridge.close()
    return None


def start(run: Path) -> socket.socket:
    with (run / "bridge.log").open("a") as log:
        argv = [sys.executable, str(Path(__file__).parents[1] / "model_run.py"), "bridge", str(run)]
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    while not (bridge := connect(run)):
        if process.poll() == 0:  # another is just starting, or just ending
            return connect(run) or start(run)
        if process.returncode:
            raise SystemExit("The connection could not be made.")
        time.sleep(0.2)
    return bridge


def ask(run: Path, *words: str) -> tuple[bool, str]:
    """Whether it succeeded, and the text for the model. Starts the bridge if none is running."""
    with connect(run) or start(run) as bridge:
        bridge.sendall(json.dumps(words).encode())
        bridge.shutdown(socket.SHUT_WR)
        succeeded, text = json.loads(bridge.makefile("rb").read() or '[false, "The connection was lost."]')
    return succeeded, text


if __name__ == "__main__":
    _, folder, *given = sys.argv
    ok, said = ask(Path(folder), *(sys.stdin.read() if word == "-" else word for word in given))
    print(said)
    sys.exit(not ok)
