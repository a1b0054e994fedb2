"""What a backend asks of its client: roots, and no more than we can relay."""

import asyncio
import json
import sys
import threading
from pathlib import Path

import pytest
from harness import reference_server
from harness.backends import fail, succeed, text_of


def needy_server(*args):
    return {"command": sys.executable, "args": ["-S", str(Path(__file__).parent / "harness/needy.py"), *args]}


def ask(host, server, **args):
    return json.loads(text_of(host.invoke(f"{server}.ask", args)))


def host_with_roots(sb, folders):
    """It answers with whatever `folders` holds at the time."""
    host = sb.stdio(capabilities={"roots": {"listChanged": True}})

    def answer():
        for message in iter(host.incoming.get, None):
            if message.get("method") == "roots/list":
                roots = [{"uri": folder.as_uri()} for folder in folders]
                host.send({"jsonrpc": "2.0", "id": message["id"], "result": {"roots": roots}})

    threading.Thread(target=answer, daemon=True).start()
    return host


@pytest.fixture
def folders(sb):
    made = [sb.folder / name for name in ("first", "second")]
    for folder in made:
        folder.mkdir()
        (folder / "note").write_text(folder.name)
    return made


def test_the_filesystem_server_has_the_hosts_roots_from_its_first_call(sb, folders):
    first, second = folders
    sb.configure({"bare": reference_server("filesystem"), "wide": reference_server("filesystem", sb.folder)})
    sb.run("mcp", "list")  # so that the calls start the servers
    roots = [first]
    host = host_with_roots(sb, roots)
    for allowed, outside in (first, second), (second, first):
        if roots != [allowed]:
            roots[:] = [allowed]
            host.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
        for server in "wide", "bare":
            assert "Access denied" in fail(host, f"{server}.read_text_file", path=str(outside / "note"))
            assert succeed(host, f"{server}.read_text_file", path=str(allowed / "note")) == allowed.name
    assert host.close() == 0


def test_a_modern_host_is_asked_for_its_roots_within_its_call(sb, folders):
    import mcp  # slow to import, so only where it is used

    servers = {"files": reference_server("filesystem", sb.folder), "old": needy_server()}
    sb.configure(servers | {"new": needy_server("modern")})

    async def list_roots(_):
        return mcp.types.ListRootsResult(roots=[mcp.types.Root(uri=folders[0].as_uri())])

    async def run():
        command, *args = sb.argv("stdio")
        server = mcp.StdioServerParameters(command=command, args=args, env=sb.env, cwd=sb.folder)
        async with mcp.Client(server, mode="2026-07-28", list_roots_callback=list_roots) as client:
            for _ in folders:
                for tool_id in "files.list_allowed_directories", "old.ask", "new.ask":
                    call = {"tool_id": tool_id, "args": {"method": "roots/list"}}
                    assert str(folders[0]) in (await client.call_tool("invoke", call)).content[0].text
                folders.reverse()

    asyncio.run(run())


def test_a_backend_is_offered_only_what_the_host_can_do(sb, folders):
    sb.configure({"old": needy_server(), "new": needy_server("modern")})
    plain, forms = sb.stdio(), sb.stdio(capabilities={"elicitation": {}, "sampling": {}})
    rooted = host_with_roots(sb, folders[:1])
    for server in "old", "new":
        assert ask(plain, server) == {}
        assert ask(forms, server) == {"elicitation": {"form": {}}}
        assert list(ask(rooted, server)) == ["roots"]
        assert ask(rooted, server, method="roots/list")["result"] == {"roots": [{"uri": folders[0].as_uri()}]}
    assert ask(plain, "old", method="roots/list")["error"]["code"] == -32601
    assert list(ask(sb.serve().host(), "old")) == ["elicitation"]


def test_doctor_says_what_a_backend_asked_for_in_vain(sb):
    servers = {"old": needy_server(), "new": needy_server("modern"), "content": needy_server("content")}
    host = sb.configure(servers | {"files": reference_server("filesystem")}).stdio()
    assert "error" in ask(host, "old", method="sampling/createMessage")
    assert "cannot be asked" in fail(host, "new.ask", method="elicitation/create")
    assert host.close() == 0
    checks = sb.json("doctor", status=None)["checks"]
    told = {each["subject"]: each["message"] for each in checks if each["message"].startswith("asks ")}
    assert told.keys() == {"old", "new", "files"}
    assert "sampling" in told["old"] and "elicitation" in told["new"] and "roots" in told["files"]
