"""A container ends with its backend. The engine is a stand-in that keeps a file for each container."""

import shlex
import signal

import pytest
from harness import eventually
from harness.backends import all_gone, descendants, faulty_server, succeed

ENGINE = """#!/bin/sh
[ "$1" = --context ] && CONTAINERS=$CONTAINERS/$2 && shift 2
[ "$1" = container ] && shift
case $1 in
run) [ "$2" = --label ] && touch "$CONTAINERS/$3" && exec SERVER ;;
ps) [ -e "$CONTAINERS/${4#label=}" ] && echo "${4#label=}" ;;
kill) rm "$CONTAINERS/$2" ;;
esac
"""
COMMANDS = {
    "docker": ["docker", "run", "-i", "--rm", "--name", "mine", "image"],
    "podman": ["env", "A=1", "podman", "--context", "far", "container", "run", "-i", "image"],
    "wrapped": ["setpriv", "--", "docker", "run", "-i", "image"],
    "script": ["sh", "-c", "cd / && docker run -i image"],
}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_container_outlives_the_router(sb, tmp_path, ending):
    server, programs, containers = faulty_server(), tmp_path / "bin", tmp_path / "containers"
    programs.mkdir()
    (containers / "far").mkdir(parents=True)
    for name in "docker", "podman":
        (programs / name).write_text(
            ENGINE.replace("SERVER", shlex.join([server["command"], *server["args"]]))
        )
        (programs / name).chmod(0o755)
    env = {
        "PATH": f"{programs}:{sb.env['PATH']}",
        "CONTAINERS": containers,
        "DOCKER_HOST": f"unix://{tmp_path}/no-engine",
    }
    entries = {name: {"command": argv[0], "args": argv[1:], "env": env} for name, argv in COMMANDS.items()}
    host = sb.configure(entries).stdio().wait_indexed()

    def running():
        return list(containers.rglob("switchboard.backend=*"))

    eventually(lambda: not running())  # those that were started to be listed
    for name in COMMANDS:
        succeed(host, f"{name}.act")
    assert len(running()) == len(COMMANDS)
    family = descendants(host.process.pid)
    host.process.send_signal(ending)
    host.process.wait()
    eventually(lambda: not running() and all_gone(family))
