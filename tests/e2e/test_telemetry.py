"""What is recorded, what other systems are told, and that neither can hold up a reply."""

import contextlib
import json
import sqlite3

from harness import eventually, scripted_server, tool
from harness.backends import invocation, text_of
from harness.fake_http import FakeHttp, Reply
from harness.hosts import http
from harness.installation import ADMIN_TOKEN
from harness.postgres import Postgres

FORECAST = "weather.get_forecast"
REQUEST = "get the weather forecast"
TOOLS = [
    tool("get_forecast", "Get the weather forecast for a city."),
    tool("convert_currency", "Convert an amount of money between two currencies at the rate of the day."),
]
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"


def prepare(sb, **settings):
    sb.configure({"weather": scripted_server(TOOLS)}, switchboard=settings).run("mcp", "list")
    return sb


def stats(served):
    return served.admin("GET", "/admin/stats").json()


def metrics(served):
    lines = served.http("GET", "/metrics", token=ADMIN_TOKEN).text.splitlines()
    samples = (line.removeprefix("switchboard_").rsplit(" ", 1) for line in lines if line[0] != "#")
    return {name: float(value) for name, value in samples}


def meta_at_backend(result):
    meta = json.loads(text_of(result))["params"]["_meta"]
    del meta["progressToken"]
    return meta


def invoke_with_headers(served, headers, **meta):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": invocation(FORECAST, {}, _meta=meta)}
    return meta_at_backend(http("POST", f"{served.url}/mcp", body, headers).json()["result"])


def test_commands_leave_linked_rows_without_arguments(sb):
    prepare(sb).run("find", REQUEST)
    sb.run("find", "--explain", REQUEST)
    sb.run("invoke", FORECAST, '{"city": "Xanadu"}')
    sb.run("invoke", "--user", "ana", FORECAST)
    sb.run("invoke", "weather.Xanadu", status=1)
    sb.run("route", "--user", "ana", "agent:review Xanadu")

    columns = "id, request, tools, outcome, judge, routed_tokens, catalog_tokens, judge_micros"
    ((search, *facts, routed, catalog, micros),) = sb.query(f"SELECT {columns} FROM telemetry_searches")
    assert facts == [REQUEST, f'["{FORECAST}"]', "found", "local"]
    assert 0 < routed < catalog and micros > 0
    assert sb.query("SELECT user_id, tool_id, outcome, search_id FROM telemetry_invokes ORDER BY id") == [
        ("", FORECAST, "ok", search),
        ("ana", FORECAST, "ok", None),
        ("", None, "unknown", None),
    ]
    assert sb.query("SELECT user_id, preset, via FROM telemetry_routes") == [("ana", "review", "directive")]
    assert not any(b"Xanadu" in path.read_bytes() for path in sb.state_dir.glob("*.db*"))


def test_stats_and_metrics_agree_with_the_traffic(sb):
    served = prepare(sb).serve()
    tokens = [sb.run("token", "create", "--service", name).stdout.strip() for name in ("one", "two")]
    one, two = map(served.host, tokens)
    assert one.find_ids(REQUEST) == [FORECAST]
    assert one.find_ids("deploy the kubernetes cluster") == []
    one.invoke(FORECAST)
    two.invoke(FORECAST, {"result": '{"content":[],"isError":true}'})

    figures, samples = stats(served), metrics(served)
    assert [figures[name] for name in ("find_calls", "found", "invoke_calls", "invoke_failures")] == [
        2,
        1,
        2,
        1,
    ]
    assert figures["top_tools"][0]["after_search"] == 1
    assert "request" not in figures["misses"]["nothing_found"]["latest"][0]
    assert figures["tokens_saved"] == samples["tokens_saved_total"] > 0
    assert samples['searches_total{judge="local",outcome="found"}'] == 1
    assert samples['invokes_total{server="weather",outcome="tool_error"}'] == 1
    assert samples['duration_seconds_bucket{stage="invoke",le="+Inf"}'] == 2
    assert samples['backend_up{server="weather"}'] == 1
    assert served.http("GET", "/metrics", token=tokens[0]).status == 401
    assert served.admin("GET", "/admin/stats?range=soon").status == 400


def test_recording_can_be_turned_off_and_old_rows_go(sb):
    prepare(sb, telemetry=False).run("invoke", FORECAST)
    assert sb.query("SELECT id FROM telemetry_invokes") == []
    prepare(sb, retention_days=1).run("invoke", FORECAST)
    sb.query("UPDATE telemetry_invokes SET outcome = 'old', at = at - 2 * 86400000000")
    sb.run("invoke", FORECAST)
    assert sb.query("SELECT outcome FROM telemetry_invokes") == [("ok",)]


def test_a_locked_store_holds_up_neither_replies_nor_an_exit(sb):
    served = prepare(sb).serve()
    host, leaving = served.host(), sb.stdio()
    host.invoke(FORECAST)
    leaving.invoke(FORECAST)
    (path,) = sb.state_dir.glob("*.db")
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert host.find_ids(REQUEST) == leaving.find_ids(REQUEST) == [FORECAST]
        assert leaving.close() == 0
        eventually(lambda: stats(served)["queue"]["failing"])
    eventually(lambda: stats(served)["find_calls"] == 1)
    assert "the last telemetry records are dropped" in sb.log()


def test_replicas_share_records_and_outlast_the_database(sb):
    with Postgres() as postgres:
        sb.store = postgres.url
        first, second = prepare(sb).serve(), sb.serve()
        second.host().invoke(FORECAST)
        postgres.stop()
        assert first.host().find_ids(REQUEST) == [FORECAST]
        assert not second.host().invoke(FORECAST).get("isError")
        assert first.admin("GET", "/admin/stats").status == 503
        eventually(lambda: metrics(first)['telemetry_failing{queue="records"}'])
        assert metrics(first)["store_up"] == 0
        postgres.start()
        linked = {"calls": 2, "after_search": 1}.items()
        eventually(lambda: any(linked <= use.items() for use in stats(first).get("top_tools", [])))
        assert metrics(first)["store_up"] == 1
        assert first.stop() == second.stop() == 0


def test_trace_context_reaches_backends_without_an_exporter(sb):
    served = prepare(sb).serve()
    context = {"traceparent": TRACEPARENT, "tracestate": "a=1"}
    assert invoke_with_headers(served, context, mine=1) == {**context, "mine": 1}
    assert invoke_with_headers(served, {"traceparent": TRACEPARENT.replace("0a", "0b")}, **context) == context
    assert invoke_with_headers(served, {"traceparent": "nonsense"}) == {}


def export_to(sb, collector, **variables):
    sb.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "20", **variables}


def attributes(span):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}


def test_a_client_span_names_the_server_and_its_error(sb):
    def backend(request):
        message = request.json()
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
            "tools/list": {"tools": [tool("get_forecast", "Get the weather forecast")]},
        }
        result = results.get(message["method"])
        code = -32602 if message["method"] == "tools/call" else -32601
        answer = {"result": result} if result else {"error": {"code": code, "message": "no"}}
        if "id" not in message:
            return Reply(status=202)
        return Reply(
            {"jsonrpc": "2.0", "id": message["id"], **answer}, headers={"Content-Type": "application/json"}
        )

    with (
        FakeHttp(lambda _: Reply({})) as collector,
        FakeHttp(lambda r: backend(r) if r.body else Reply(status=405)) as remote,
    ):
        export_to(sb.configure({"weather": {"type": "http", "url": f"{remote.url}/mcp"}}), collector)
        host = sb.stdio()
        assert host.invoke(FORECAST)["isError"]
        eventually(lambda: collector.requests)
        host.close()
    outgoing = attributes(collector.requests[0].json()["resourceSpans"][0]["scopeSpans"][0]["spans"][0])
    assert (outgoing["server.address"], outgoing["server.port"]) == ("127.0.0.1", remote.server_port)
    assert outgoing["error.type"] == outgoing["rpc.status_code"] == "-32602"


def test_a_collector_that_refuses_json_gets_protobuf(sb):
    with FakeHttp(lambda r: Reply(status=415 if "json" in r.headers["Content-Type"] else 200)) as collector:
        export_to(prepare(sb), collector)
        sb.stdio().find(REQUEST)
        eventually(lambda: len(collector.requests) == 2)
    assert collector.requests[1].headers["Content-Type"] == "application/x-protobuf"
    assert b"find_tools" in collector.requests[1].body


def test_spans_continue_the_callers_trace(sb):
    replies = iter([Reply(status=503)])
    with FakeHttp(lambda _: next(replies, Reply({}))) as collector:
        export_to(
            prepare(sb), collector, OTEL_SERVICE_NAME="tools", OTEL_EXPORTER_OTLP_HEADERS="x-key=s3%20cret"
        )
        served = sb.serve()
        assert (
            invoke_with_headers(served, {"traceparent": TRACEPARENT[:-1] + "0"})["traceparent"][-2:] == "00"
        )
        passed_on = invoke_with_headers(served, {}, traceparent=TRACEPARENT)["traceparent"]
        served.host().find(REQUEST)
        served.host().invoke("weather.nothing")
        eventually(lambda: len(collector.requests) > 1)
        served.stop()

    accepted = collector.requests[1:]
    assert {(request.path, request.headers["x-key"]) for request in accepted} == {("/v1/traces", "s3 cret")}
    batches = [request.json()["resourceSpans"][0] for request in accepted]
    assert batches[0]["resource"]["attributes"] == [
        {"key": "service.name", "value": {"stringValue": "tools"}}
    ]
    outgoing, call, search, refused = (span for batch in batches for span in batch["scopeSpans"][0]["spans"])
    assert (call["name"], call["traceId"], call["parentSpanId"]) == (f"invoke {FORECAST}", TRACE, PARENT)
    assert passed_on == f"00-{TRACE}-{outgoing['spanId']}-01"
    assert (outgoing["name"], outgoing["kind"]) == ("tools/call get_forecast", 3)
    assert (outgoing["parentSpanId"], call["kind"]) == (call["spanId"], 2)
    for span, name, transport in [(outgoing, "get_forecast", "pipe"), (search, "find_tools", "tcp")]:
        assert (
            attributes(span).items()
            >= {
                "mcp.method.name": "tools/call",
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "network.transport": transport,
            }.items()
        )
        assert attributes(span)["jsonrpc.request.id"]
    assert attributes(search)["mcp.protocol.version"]
    assert int(call["startTimeUnixNano"]) < int(call["endTimeUnixNano"])
    assert search["traceId"] != TRACE and "parentSpanId" not in search
    assert refused["status"] == {"code": 2}
    assert REQUEST not in json.dumps(batches) and "cret" not in sb.log()


def protobuf_fields(data):
    """Each field's number, to its last value."""
    stream, fields = iter(data), {}

    def varint(byte):
        return byte if byte < 0x80 else byte & 0x7F | varint(next(stream)) << 7

    for byte in stream:
        number, wire = divmod(varint(byte), 8)
        size = 8 if wire == 1 else varint(next(stream))
        fields[number] = size if wire == 0 else bytes([next(stream) for _ in range(size)])
    return fields


def test_a_command_exports_protobuf_before_it_exits(sb):
    with FakeHttp(lambda _: Reply()) as collector:
        export_to(prepare(sb), collector, OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf")
        sb.run("find", REQUEST)
        eventually(lambda: collector.requests)
    (request,) = collector.requests
    assert request.headers["Content-Type"] == "application/x-protobuf"
    span = protobuf_fields(request.body)
    for number in (1, 2, 2):
        span = protobuf_fields(span[number])
    assert (len(span[1]), len(span[2]), span[5], span[6]) == (16, 8, b"find_tools", 2)


def test_a_silent_collector_holds_up_neither_replies_nor_an_exit(sb):
    with FakeHttp(lambda _: Reply(status=None, hang=True)) as collector:
        export_to(prepare(sb), collector, OTEL_EXPORTER_OTLP_TIMEOUT="600000")
        host = sb.stdio()
        host.invoke(FORECAST)
        eventually(lambda: collector.requests)
        assert not host.invoke(FORECAST).get("isError")
        assert host.close() == 0
    assert sb.query("SELECT COUNT(*) FROM telemetry_invokes") == [(2,)]
