"""Replies that are slightly wrong cost a server neither its tools nor a call its timeout."""

import contextlib
import json

import pytest
from harness import Installation, eventually, scripted_server, tool
from harness.backends import fail, faulty_server, invocation, succeed, text_of
from harness.fake_http import FakeHttp, Reply
from harness.oauth import answer_mcp

REPLY = '{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"TEXT"}]}}'
OK = REPLY.replace("TEXT", "ok")
PRETTY = json.dumps(json.loads(OK.replace("ID", "0")), indent=2).replace('"id": 0', '"id": ID')
REPAIRABLE = {
    "latin-1": (REPLY.replace("TEXT", "caf\xe9"), "caf\ufffd"),
    "nan": (OK.replace("]}", '],"structuredContent":{"mean":NaN,"top":-Infinity}}'), "ok"),
    "raw-tab-and-backslash": (REPLY.replace("TEXT", "C:\\Users\tx"), "C:\\Users\tx"),
    "trailing-comma": (OK.replace("}]", "},]"), "ok"),
    "pretty": (PRETTY, "ok"),
}
UNNAMED = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"the warehouse is closed"}}'


@pytest.fixture(scope="module")
def remote():
    def answer(request):
        message = request.json() if request.body else {"method": None, "id": 0}

        def call(params):
            body = params["arguments"]["raw"].replace("ID", str(message["id"])).encode("latin-1")
            if request.path == "/json":
                return Reply(body)
            return Reply(b"data: " + body + b"\n\n", headers={"Content-Type": "text/event-stream"})

        return answer_mcp(message, [tool("act", "Act")], call)

    with FakeHttp(answer) as server:
        yield server


@pytest.fixture(scope="module")
def host(tmp_path_factory, remote):
    servers = {
        "stdio": faulty_server(),
        "fresh": faulty_server(),
        "fussy": faulty_server(notices=-32601),
        "clumsy": faulty_server(notices=-32603),
        "infinite": scripted_server([tool("act", "Act", weight=float("inf"))]),
        "json": {"url": f"{remote.url}/json"},
        "stream": {"url": f"{remote.url}/stream"},
    }
    with contextlib.closing(Installation(tmp_path_factory.mktemp("wrong"))) as installation:
        yield installation.configure(servers).stdio().wait_indexed()


@pytest.mark.parametrize("server", ["stdio", "json", "stream"])
@pytest.mark.parametrize("fault", REPAIRABLE)
def test_a_reply_that_is_nearly_json_is_repaired(host, server, fault):
    raw, text = REPAIRABLE[fault]
    assert succeed(host, f"{server}.act", raw=raw) == text


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ('{"level":"info","msg":"cut sho\n' + PRETTY, "ok"),
        ('{"level":"info",\n' + OK, "ok"),
        ('{"jsonrpc":"2.0","method":"notifications/message"}' + OK + "Done.", "ok"),
        (REPLY.replace("TEXT", "a\n\nb"), "a\n\nb"),
    ],
    ids=["pretty-after-cut-log", "after-open-log", "no-newline-between", "raw-newlines"],
)
def test_a_reply_is_found_among_untidy_lines(host, raw, text):
    assert succeed(host, "stdio.act", raw=raw) == text


def test_a_listing_that_is_nearly_json_keeps_its_tools(host):
    succeed(host, "infinite.act")


def test_a_reply_that_breaks_off_fails_its_call(host):
    assert "cannot be read" in fail(host, "stdio.act", raw=OK[:45])


def test_an_error_that_names_no_request_fails_the_only_call(host):
    for _ in range(2):  # the first follows our `initialized`, which might have been meant
        assert "the warehouse is closed" in fail(host, "fresh.act", raw=UNNAMED)


def test_an_error_that_names_no_request_spares_the_other_calls(host):
    slow = host.begin(
        "tools/call", invocation("stdio.act", {"steps": 10, "size": 1}, _meta={"progressToken": 1})
    )
    eventually(lambda: host.incoming.get(timeout=60).get("method") == "notifications/progress")
    assert "the warehouse is closed" in fail(host, "stdio.act", raw=UNNAMED)
    assert text_of(json.loads(host.reply_text(slow))["result"]) == "x"


def test_an_answer_to_a_notification_is_not_taken_for_the_calls(host):
    assert succeed(host, "fussy.act", sleep=0.3, size=1) == "x"
    assert succeed(host, "clumsy.act", sleep=0.3, deaf=0.6, size=1) == "x"  # it takes requests in turn
