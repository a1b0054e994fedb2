"""Revisions, eras and JSON-RPC, as hosts meet them on both transports."""

import base64
import contextlib
import json
import random

import pytest
from harness import Installation, eventually, scripted_server, tool
from harness.hosts import MODERN
from harness.support import PATIENCE
from harness.wire import Post, Session, invocation, modern, modern_headers, received, rpc, text_of

LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
ECHO = [tool("echo", "Repeat the message")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Installation(tmp_path_factory.mktemp("protocol"))) as sb:
        yield sb.configure({"s": scripted_server(ECHO)})


@pytest.fixture(scope="module")
def serving(site):
    return site.serve()


@pytest.fixture(scope="module")
def host(site):
    return site.stdio()


@pytest.mark.parametrize("offered", [*LEGACY, MODERN, "1999-01-01"])
def test_initialize_settles_a_legacy_revision(serving, offered):
    greeting = Session(serving, offered).greeting
    assert greeting["protocolVersion"] == (offered if offered in LEGACY else LEGACY[-1])
    assert "find_tools" in greeting["instructions"] and greeting["instructions"].endswith("servers: s.")


def test_the_tool_list_is_small_and_annotated(host):
    line = host.reply_text(host.begin("tools/list", modern()))
    tools = {each["name"]: each for each in json.loads(line)["result"]["tools"]}
    assert len(json.dumps(json.loads(line))) < 3000
    assert [name for name in tools if not tools[name]["annotations"]["readOnlyHint"]] == ["invoke"]
    assert tools["invoke"]["annotations"]["destructiveHint"]
    assert "steps" in tools["find_tools"]["inputSchema"]["required"]


def test_instructions_stay_short_with_many_servers(sb):
    sb.configure({f"{number:064}": {"command": "true"} for number in range(300)})
    instructions = sb.stdio(initialize=False).request("server/discover", modern())["result"]["instructions"]
    named = instructions.count("0" * 50)
    assert len(instructions) < 2048 and named > 10 and instructions.endswith(f"and {300 - named} more.")


def test_a_lone_discover_starts_no_backend_and_locks_no_era(sb):
    log = sb.folder / "backend.log"
    sb.configure({"s": scripted_server(ECHO, log=log)})
    probe = sb.stdio(initialize=False)
    assert probe.request("server/discover", modern())["result"]["supportedVersions"] == [MODERN]
    assert probe.close() == 0 and not log.exists()

    host = sb.stdio(initialize=False)
    host.request("server/discover", modern())
    host.initialize()
    eventually(lambda: received(log, "tools/list"))
    assert "resultType" not in host.request("tools/list")["result"]
    assert host.request("tools/list", modern())["result"]["resultType"] == "complete"


@pytest.mark.parametrize(
    ("line", "number", "code"),
    [
        (b"not json", None, -32700),
        (b'{"jsonrpc":"2.0","id":"a","method":"ping","params":{"x":"\xff"}}', "a", -32700),
        (b'{"jsonrpc":"2.0","id":"b"}', "b", -32600),
        (b'{"id":"c","method":"ping"}', "c", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None, -32600),
        (b"42", None, -32600),
        (b'[{"jsonrpc":"2.0","id":"d","method":"ping"}]', None, -32600),
        (b'{"jsonrpc":"2.0","id":"e","method":"nope"}', "e", -32601),
        (b'{"jsonrpc":"2.0","id":"f","method":"ping","params":[]}', "f", -32602),
        (b'{"jsonrpc":"2.0","id":"g","method":"tools/call"}', "g", -32602),
        (b'{"jsonrpc":"2.0","id":"h","method":"tools/call","params":{"name":"s.echo"}}', "h", -32602),
        (b'{"jsonrpc":"2.0","id":"i","method":"tools/list","params":{"cursor":"x"}}', "i", -32602),
        (
            b'{"jsonrpc":"2.0","method":"ping","params":' + b"[" * 9999 + b"]" * 9999 + b',"id":"j"}',
            "j",
            -32600,
        ),
    ],
    ids=range(13),
)
def test_a_bad_message_gets_its_error_and_harms_no_other(host, line, number, code):
    host.send(line)
    answer = host.incoming.get(timeout=PATIENCE)
    assert (answer.get("id"), answer["error"]["code"]) == (number, code)
    assert host.request("ping")["result"] == {}


def test_ids_come_back_as_written_and_lines_may_be_untidy(sb):
    ids = ["0", '"0"', "9007199254740993", '"\\u00e9"', "-1"]
    lines = [f'{{"method":"ping","id":{each},"jsonrpc":"2.0"}}' for each in ids]
    output = sb.run("stdio", stdin="\ufeff" + "\r\n\r\n".join(lines)).stdout
    assert sorted(output.splitlines()) == sorted(
        f'{{"jsonrpc":"2.0","id":{each},"result":{{}}}}' for each in ids
    )


def test_batches_in_the_revision_that_has_them(site, serving):
    batch = [rpc("ping", number="a"), rpc("x", number=None), rpc("tools/call", invocation("s.echo"), "b"), 7]
    host = site.stdio(revision="2025-03-26")
    host.send(batch)
    session = Session(serving, "2025-03-26")
    for answers in host.incoming.get(timeout=PATIENCE), next(session.post(batch)):
        assert [(each["id"], "result" in each) for each in answers] == [
            ("a", True),
            ("b", True),
            (None, False),
        ]
    assert session.post([rpc("x", number=None)]).status() == 202
    assert session.post([]).status() == session.post([rpc("ping")] * 101).status() == 400
    assert Session(serving).post(batch).status() == 400


def test_concurrent_requests_each_get_their_own_answer(host):
    chance = random.Random(1)
    slow = host.begin("tools/call", invocation("s.echo", {"sleep": 600}))
    sent = [{"n": n, "sleep": chance.random() / 20} for n in range(300)]
    numbers = [host.begin("tools/call", invocation("s.echo", args)) for args in sent]
    for number, args in zip(numbers, sent, strict=True):
        assert (
            json.loads(text_of(json.loads(host.reply_text(number))["result"]))["params"]["arguments"] == args
        )
    host.send(rpc("notifications/cancelled", {"requestId": slow}, None))


CALL = rpc("tools/call", modern(invocation("s.echo")))
HEADERS = modern_headers("tools/call", "invoke")
ENCODED = f"=?base64?{base64.b64encode(b'invoke').decode()}?="


@pytest.mark.parametrize(
    ("message", "headers", "status", "code"),
    [
        (CALL, HEADERS, 200, None),
        (CALL, HEADERS | {"Mcp-Name": ENCODED, "Mcp-Session-Id": "ignored"}, 200, None),
        (CALL, HEADERS | {"Mcp-Name": "invoke_read"}, 400, -32020),
        (CALL, HEADERS | {"Mcp-Name": "=?base64?!?="}, 400, -32020),
        (CALL, HEADERS | {"Mcp-Method": "Tools/call"}, 400, -32020),
        (CALL, HEADERS | {"MCP-Protocol-Version": "2025-11-25"}, 400, -32020),
        (CALL, modern_headers("tools/call"), 400, -32020),
        (CALL, {}, 400, -32020),
        (rpc("tools/list"), modern_headers("tools/list"), 400, -32602),
        (rpc("tools/list"), {"MCP-Protocol-Version": "1999-01-01"}, 400, -32602),
        (
            rpc("ping", modern(version="2099")),
            modern_headers("ping") | {"MCP-Protocol-Version": "2099"},
            400,
            -32022,
        ),
        (rpc("ping", modern()), modern_headers("ping"), 404, -32601),
        (rpc("initialize", modern()), modern_headers("initialize"), 404, -32601),
        (rpc("ping"), {}, 200, None),
        (rpc("ping"), {"Accept": "text/event-stream"}, 200, None),
        (rpc("ping"), {"Accept": "text/html"}, 406, -32600),
        (rpc("ping"), {"Content-Type": "text/plain"}, 415, -32600),
        (rpc("ping"), {"Mcp-Session-Id": "made.up"}, 404, -32600),
    ],
    ids=range(18),
)
def test_http_statuses(serving, message, headers, status, code):
    post = Post(serving, message, headers)
    (answer,) = post
    assert (post.response.status, answer.get("error", {}).get("code")) == (status, code)


def test_other_verbs_and_paths(serving):
    assert [serving.http(verb, "/mcp").status for verb in ("GET", "DELETE")] == [405, 405]
    assert [serving.http("GET", path).status for path in ("/healthz", "/nowhere")] == [200, 404]


def test_a_session_outlives_its_process(sb, install):
    first = sb.serve()
    session = Session(first, "2024-11-05")
    assert first.stop() == 0
    session.serving = sb.serve()
    assert "annotations" not in session.request("tools/list")["result"]["tools"][0]
    session.serving = install("stranger").serve()
    assert session.post(rpc("ping")).status() == 404
