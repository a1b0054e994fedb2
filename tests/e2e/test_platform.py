"""What differs between systems. scripts/test-portable runs these on the portable paths too."""

import json
import os
import pty
import subprocess

import pytest
from harness import scripted_server, tool
from harness.support import BINARY, PATIENCE

PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'


@pytest.mark.parametrize("kind", ["terminal", "file", "null"])
def test_standard_input_need_not_be_a_pipe(sb, tmp_path, kind):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, PING + b"\x04")
    (tmp_path / "requests").write_bytes(PING)
    with open(tmp_path / "requests" if kind == "file" else os.devnull) as file:
        source = terminal if kind == "terminal" else file
        output = subprocess.check_output(sb.argv("stdio"), stdin=source, env=sb.env, timeout=PATIENCE)
    os.close(keyboard)
    os.close(terminal)
    assert [json.loads(line)["id"] for line in output.splitlines()] == ([] if kind == "null" else [1])


@pytest.mark.parametrize("name", ["switchboard", "bin/switchboard"])
def test_a_host_is_given_the_link_that_outlasts_an_upgrade(sb, tmp_path, name):
    """A package manager may keep the binary in a folder that is named for its version."""
    link = tmp_path / "bin/switchboard"
    link.parent.mkdir()
    link.symlink_to(BINARY)
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"it": scripted_server([tool("act", "Act")])}}))
    env = sb.env | {"PATH": f"{link.parent}:{sb.env['PATH']}", "HOME": str(tmp_path)}
    argv = [name, *sb.argv("mcp", "import", file)[1:]]
    output = subprocess.check_output(argv, cwd=tmp_path, env=env, text=True, timeout=PATIENCE)
    assert str(link) in output and BINARY not in output
