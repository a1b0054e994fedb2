"""Kept results: the outline, queries, and passing one on with `$result`."""

import contextlib
import csv
import datetime
import io
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from harness import Installation, eventually, reference_server, scripted_server, tool
from harness.backends import descendants
from harness.postgres import Postgres
from harness.wire import ELICITS, error_of, invocation, modern, received, rpc, text_of

TYPED = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "list": {"anyOf": [{"$ref": "#/$defs/list"}, {"type": "null"}]},
        "output_path": {"type": "string", "description": "Where to save the report"},
    },
    "$defs": {"list": {"type": "array", "items": {"type": "string"}}},
}
TOOLS = [
    tool("echo", "Repeat the message", inputSchema=TYPED),
    tool("titled", "Show a title", inputSchema={"type": "object", "required": ["title"]}),
    tool("people", "List the employees' contact records"),
]
SALES = [
    {"id": 2**53 + n, "region": ["north", 'so"uth', "it's, east|"][n % 3], "amount": n * 7 - 50}
    for n in range(60)
]
LOG = "".join(
    f"2026-01-01 10:00:00,{n:03} {'[ERROR]' if n % 100 == 0 else 'INFO'} job {n}\r\n" for n in range(1, 1000)
)
IMAGE = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 500}
FOREVER = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "


def configure(sb, **governance):
    server = scripted_server(TOOLS, log=sb.folder / "backend.log")
    return sb.configure({"s": server}, governance={"tools": {"s.people": {"pii": True}}, **governance})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Installation(tmp_path_factory.mktemp("kept"))) as sb:
        yield configure(sb)


@pytest.fixture(scope="module")
def host(site):
    return site.stdio().wait_indexed()


def texts(*strings, **more):
    return {"content": [{"type": "text", "text": string} for string in strings], **more}


def outline(host, result, tool_id="s.echo", **flags):
    result = texts(result) if isinstance(result, str) else result
    return host.invoke(tool_id, {"result": json.dumps(result)}, keep=True, **flags)


def keep(host, result, *args, **flags):
    return outline(host, result, *args, **flags)["structuredContent"]["handle"]


def query(host, handle, **args):
    return host.call("invoke_read", tool_id="query_result", args={"handle": handle, **args})


def select(host, handle, sql):
    answer = query(host, handle, sql=sql)
    assert not answer.get("isError"), answer
    return json.loads(text_of(answer))["rows"]


def sent(result):
    assert not result.get("isError"), result
    return json.loads(text_of(result))["params"]["arguments"]


def calls(sb):
    return len(received(sb.folder / "backend.log", "tools/call"))


def as_csv(delimiter):
    writer = csv.DictWriter(out := io.StringIO(), SALES[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(SALES)
    return out.getvalue()


def as_bars(edge):
    rows = [SALES[0], ["---"] * 3, *(row.values() for row in SALES)]
    return "\n".join(edge + " | ".join(str(cell).replace("|", "\\|") for cell in row) + edge for row in rows)


LAYOUTS = {
    "json": json.dumps(SALES, indent=2),
    "nested": json.dumps({"tags": ["a"], "data": {"odd key": SALES}, "next": None}),
    "wrapped": json.dumps([{"results": SALES, "success": True}]),
    "fenced": f"Found 60 rows.\n```json\n{json.dumps(SALES, indent=1)}\n```\nDone.",
    "prefixed": f"Results: {json.dumps(SALES)}",
    "json lines": "\n".join(map(json.dumps, SALES)),
    "blocks": texts(*(json.dumps(row, indent=2) for row in SALES)),
    "python": str(SALES),
    "columns": json.dumps({"columns": list(SALES[0]), "rows": [list(row.values()) for row in SALES]}),
    "csv": "\ufeff" + as_csv(","),
    "tsv": as_csv("\t"),
    "markdown": f"# Sales\n\n{as_bars('|')}\n\n60 rows",
    "bars": as_bars(""),
    "structured": texts("60 rows", structuredContent={"result": SALES}),
    "only structured": {"content": [], "structuredContent": {"sales": SALES}},
    "text twice": texts(as_csv(","), structuredContent={"content": as_csv(",")}),
    "with a summary": texts(json.dumps(SALES), structuredContent={"count": 60}),
    "resource": {
        "content": [IMAGE, {"type": "resource", "resource": {"uri": "x:", "text": json.dumps(SALES)}}]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_found_however_a_server_lays_them_out(host, layout):
    kept = outline(host, LAYOUTS[layout])
    facts = kept["structuredContent"]
    assert len(json.dumps(kept)) < 2500
    assert "rows(id number, region text, amount number): 60 rows" in facts["tables"] in text_of(kept)
    assert json.loads(text_of(kept).split("Example: ")[1]) == facts["example"]
    example = json.loads(text_of(host.call("invoke_read", **facts["example"])))
    assert sorted(example["rows"]) == sorted([row["region"], 20] for row in SALES[:3])
    assert select(host, facts["handle"], "SELECT * FROM rows") == [list(row.values()) for row in SALES]


def test_any_outline_is_short_and_its_example_runs(host):
    odd = [
        {"": 1, "select": "a", "SELECT": [1], 'q"': None, "\n": {}, **{f"k{n}": n for n in range(300)}}
    ] * 2
    results = [
        "",
        "\n\n",
        "7",
        "{}",
        "[[]]",
        "[1, null, {}]",
        '{"a": {"b": 1}}',
        "語" * 9000,
        json.dumps(odd),
    ]
    for result in [*results, "[" * 300 + "]" * 300, {}, {"content": [IMAGE]}, {"content": [7, {"type": 1}]}]:
        kept = outline(host, result)
        assert len(json.dumps(kept, ensure_ascii=False)) < 5500
        assert not host.call("invoke_read", **kept["structuredContent"]["example"]).get("isError"), result


def test_python_values_and_what_is_left_out(host):
    row = (
        Decimal("1.5"),
        datetime.date(2026, 1, 2),
        datetime.datetime(2026, 1, 2, 3, 4),
        None,
        True,
        "\x01é😀",
    )
    assert select(host, keep(host, str([row, row])), "SELECT * FROM rows LIMIT 1") == [
        [1.5, "2026-01-02", "2026-01-02 03:04:00", None, 1, "\x01é😀"]
    ]
    assert "but for 1 line" in text_of(outline(host, LAYOUTS["json lines"] + '\n{"id": 5, "reg'))
    assert select(host, keep(host, "zip,n\n007,1\n12,\n"), "SELECT * FROM rows") == [["007", 1], ["12", None]]
    assert "rows(" not in text_of(outline(host, LOG))


def test_grep(host):
    handle = keep(host, LOG)

    def grep(pattern, **more):
        return text_of(query(host, handle, grep=pattern, **more)).split("\n")

    lines = LOG.split("\r\n")
    errors = [f"{n}:{lines[n - 1]}" for n in range(100, 1000, 100)]
    assert grep("ERROR|FATAL") == [*errors, "[9 of 999 lines match.]"]
    assert grep("[ERROR]")[:-1] == grep("[error", ignore_case=True)[:-1] == errors
    around = [re.match(r"\d*[-:]", line)[0] for line in grep(r"job (1|3|9)$", context=1)[:-1]]
    assert around == ["1:", "2-", "3:", "4-", "-", "8-", "9:", "10-"]
    assert "ignore_case" in grep("error")[0]

    found, start = [], 1
    while start:
        *part, note = grep("job", **{"from": start})
        assert len("\n".join(part)) < 16000
        found += part
        start = (more := re.search(r'"from":(\d+)', note)) and int(more[1])
    assert found == [f"{n}:{line}" for n, line in enumerate(lines[:-1], 1)]

    long = text_of(query(host, keep(host, "語" * 50000 + "needle" + "語" * 50000), grep="needle"))
    assert "語needle語" in long and len(long) < 1000
    numbers = r"SELECT sum(regexp_extract(text, 'job (\d+)')) FROM lines WHERE text REGEXP 'ERR.R'"
    assert select(host, handle, numbers) == [[4500]]


def test_integers_stay_exact(host):
    chance = random.Random(17)
    numbers = [
        chance.choice([1, -1]) * chance.getrandbits(chance.choice([8, 54, 63, 64, 130])) for _ in range(99)
    ]
    numbers += [2**63 - 1, 2**63, -(2**63), -(2**63) - 1]
    data = {"items": [{"n": n, "in": [n]} for n in numbers], "digits": str(10**30)}
    handle = keep(host, json.dumps(data))
    each = "FROM result, json_each(result.json, '$.items')"
    for sql in (
        "SELECT n FROM rows",
        f"SELECT value ->> 'n' {each}",
        f"SELECT json_extract(value, '$.in[0]') {each}",
    ):
        assert select(host, handle, sql) == [[n] for n in numbers]
    assert select(host, handle, "SELECT sum(n), sum(-0.5), json_group_array(n) FROM rows") == [
        [sum(numbers), -len(numbers) / 2, numbers]
    ]
    assert select(host, handle, "SELECT sum(n) OVER (ROWS 1 PRECEDING) FROM rows")[1:] == [
        [a + b] for a, b in zip(numbers, numbers[1:], strict=False)
    ]
    assert select(host, handle, "SELECT max(n), json ->> 'digits' FROM rows, result") == [
        [max(numbers), str(10**30)]
    ]
    assert "quotes" in error_of(query(host, handle, sql=f"SELECT * FROM rows WHERE n = {2**63}"))
    assert select(host, handle, f"SELECT n FROM rows WHERE n = '{2**63}'") == [[2**63]]
    assert sent(
        host.invoke("s.echo", {"x": {"$result": handle, "sql": "SELECT json(json) FROM result"}})
    ) == {"x": data}


def test_a_query_reads_its_result_and_nothing_else(site, host):
    handle = keep(host, LOG)
    made = site.folder / "made.db"
    for sql in (
        f"ATTACH '{site.state_dir / 'switchboard.db'}' AS store",
        f"VACUUM INTO '{made}'",
        "PRAGMA database_list",
        "SELECT * FROM pragma_database_list",
        f"SELECT load_extension('{made}')",
        "SELECT fts3_tokenizer('simple')",
        "DELETE FROM lines RETURNING n",
        "CREATE TABLE t (a)",
        "SELECT 1; SELECT 2",
        "EXPLAIN SELECT 1",
        "-- nothing",
    ):
        assert "one SELECT" in error_of(query(host, handle, sql=sql)), sql
    for table in "parcels", "dbstat", "sqlite_stmt":
        assert "no such table" in error_of(query(host, handle, sql=f"SELECT * FROM {table}"))
    assert not made.exists()
    assert select(host, handle, "WITH t AS (SELECT n FROM lines) SELECT count(*) FROM t; -- all") == [[999]]


def test_a_mistake_says_how_to_mend_it(host):
    sales, log = keep(host, LAYOUTS["json"]), keep(host, LOG)
    for handle, args, advice in (
        (sales, {"sql": 'SELECT "regoin" FROM rows'}, "rows(id, region, amount)"),
        (sales, {"sql": "SELECT value FROM result, json_each(json)"}, "result.json"),
        (log, {"sql": "SELECT * FROM result"}, "holds no JSON"),
        (log, {"sql": "SELECT 1", "grep": "a"}, "either `grep`"),
        (log, {"query": "a"}, "`query` is unknown"),
        (log, {"grep": "a", "context": -1}, "from 0 to 100"),
        ("nonsense", {"grep": "a"}, "no such handle"),
    ):
        assert advice in error_of(query(host, handle, **args))
    assert query(host, sales)["structuredContent"]["handle"] == sales


def test_output_memory_and_time_are_bounded(host):
    handle = keep(host, "a" * 40 + "!")
    with ThreadPoolExecutor() as pool:
        # One call of a function, which SQLite cannot interrupt.
        slow = "SELECT instr(printf('%.*c', 20000000, 'a'), printf('%.*cb', 10000000, 'a'))"
        stopped = pool.submit(query, host, handle, sql=slow)
        for sql, note in (
            (FOREVER + "SELECT n FROM c", "OFFSET"),
            ("SELECT hex(zeroblob(99999)), 1", "were cut"),
        ):
            answer = text_of(query(host, handle, sql=sql))
            assert len(answer) <= 16000 and note in json.loads(answer)["note"]
        hungry = FOREVER + "SELECT printf('%d%s', n, hex(zeroblob(500000))) FROM c ORDER BY 1"
        assert "limit of memory" in error_of(query(host, handle, sql=hungry))
        assert "too costly" in error_of(query(host, handle, grep="^(a+)+$"))
        assert "limit of 5 s" in error_of(stopped.result())


def test_cancelling_ends_a_query_and_frees_its_turn(host):
    handle = keep(host, "a")
    before = descendants(host.process.pid)
    endless = invocation("query_result", {"handle": handle, "sql": FOREVER + "SELECT count(*) FROM c"})
    numbers = [host.begin("tools/call", endless) for _ in range(6)]
    eventually(lambda: len(descendants(host.process.pid) - before) == 4)
    for number in numbers:
        host.send(rpc("notifications/cancelled", {"requestId": number}, None))
    assert select(host, handle, "SELECT text FROM lines") == [["a"]]
    eventually(lambda: descendants(host.process.pid) <= before)


def test_a_result_is_passed_on_exactly(host):
    text = '\ufeff\0\ud800 "é\\😀\r\n{"$result":"x"}' * 9000
    handle, sales = keep(host, text), keep(host, LAYOUTS["python"])
    args = {"a": [1, {"b": {"$result": handle}}], "c": {"$result": sales, "sql": "SELECT max(id) FROM rows"}}
    for form in args, json.dumps(args, indent=1):
        assert sent(host.invoke("s.echo", form)) == {"a": [1, {"b": text}], "c": 2**53 + 59}

    ids = {"$result": sales, "sql": "SELECT json_group_array(amount) FROM rows WHERE amount < -40"}
    plain = {"$result": keep(host, '["a"]')}
    assert sent(host.invoke("s.echo", {"text": ids, "list": plain, "other": ids, "more": plain})) == {
        "text": "[-50,-43]",
        "list": ["a"],
        "other": [-50, -43],
        "more": '["a"]',
    }
    assert sent(host.invoke("s.echo", {"a": {"$result": keep(host, {"content": [IMAGE]})}})) == {
        "a": IMAGE["data"]
    }
    second = {
        "$result": keep(host, texts("Downloaded", "body")),
        "sql": "SELECT text FROM blocks WHERE n = 2",
    }
    assert sent(host.invoke("s.echo", {"a": second})) == {"a": "body"}
    north = host.invoke(
        "query_result", {"handle": sales, "sql": "SELECT * FROM rows WHERE region = 'north'"}, keep=True
    )
    assert select(host, north["structuredContent"]["handle"], "SELECT count(amount) FROM rows") == [[20]]


def test_what_only_looks_like_a_reference_goes_byte_for_byte(host):
    args = r'{"a":"$result","b":"{\"$result\":\"x\"}","c":{"\u0024result":"x"},"d":{"$result":1.0}}'
    assert f'"arguments":{args}' in text_of(host.invoke("s.echo", args))


def test_a_faulty_reference_runs_nothing(site, host):
    sales, large = keep(host, LAYOUTS["json"]), keep(host, "x" * 700_000)
    failed = outline(host, texts("Traceback\n" * 999, isError=True))
    assert failed["isError"] and "Traceback" in text_of(failed)
    assert outline(host, texts("No such file", isError=True)) == texts("No such file", isError=True)
    path, untitled = keep(host, "/tmp/report.txt"), keep(host, '{"name": 1}')
    before = calls(site)
    for value, advice in (
        ({"$result": "nonsense"}, "no such handle"),
        ({"$result": failed["structuredContent"]["handle"]}, "a tool's error"),
        ({"$result": sales, "grep": "a"}, "nothing beside it"),
        ({"$result": sales, "sql": "SELECT id FROM rows"}, "several rows"),
        ({"$result": sales, "sql": "SELECT 1, 2"}, "several columns"),
        ({"$result": sales, "sql": "SELECT 1 WHERE 0"}, "no row"),
        ({"$result": sales, "sql": "SELECT json ->> 'typo' FROM result"}, "NULL"),
        ([{"$result": sales}] * 101, "100 of them"),
        ([{"$result": large}] * 99, "64 MB"),
    ):
        assert advice in error_of(host.invoke("s.echo", {"a": value}))
    writing = host.call("invoke_read", tool_id="s.echo", args={"output_path": {"$result": path}})
    assert "would have it write" in error_of(writing)
    assert "lacks the required `title`" in error_of(host.invoke("s.titled", {"$result": untitled}))
    assert "JSON object" in error_of(host.invoke("s.echo", {"$result": path}))
    assert calls(site) == before


def test_personal_data_stays_behind_its_gate(sb):
    host = configure(sb).stdio()
    handle = keep(host, "Ana lives at 1 Main St", "s.people", allow_pii=True)
    part = host.invoke("query_result", {"handle": handle, "grep": "Ana"}, keep=True)["structuredContent"][
        "handle"
    ]
    for source in handle, part:
        assert "allow_pii" in error_of(host.invoke("s.echo", {"a": {"$result": source}}))
    params = invocation("s.echo", {"a": {"$result": handle}}, allow_pii=True)
    assert "operator denies" in error_of(
        configure(sb, pii="deny").stdio().request("tools/call", params)["result"]
    )

    host = configure(sb, pii="ask").stdio()
    asked = host.request("tools/call", modern(params, ELICITS))["result"]
    assert "1 Main St" in asked["inputRequests"]["consent"]["params"]["message"] and calls(sb) == 1
    answer = {"requestState": asked["requestState"], "inputResponses": {"consent": {"action": "accept"}}}
    done = host.request("tools/call", modern(params | answer, ELICITS))["result"]
    assert sent(done) == {"a": "Ana lives at 1 Main St"}


@pytest.mark.parametrize("limit", [1000, 2500, 20000])
def test_a_long_result_gets_its_outline_and_first_page(sb, limit):
    host = sb.configure({"s": scripted_server(TOOLS)}, switchboard={"max_result_bytes": limit}).stdio()
    rows = SALES * (limit // 250)  # the longest fills several of the store's chunks
    text = json.dumps(rows)
    first = host.invoke("s.echo", {"result": json.dumps(texts(text))})
    facts = first["structuredContent"]
    assert text.startswith(text_of(first)) and facts["handle"] in first["content"][1]["text"]
    assert (f"{len(rows)} rows" in first["content"][1]["text"]) == (limit > 1000)
    assert select(host, facts["handle"], "SELECT count(*) FROM rows") == [[len(rows)]]
    for answer in (
        first,
        query(host, facts["handle"], sql="SELECT * FROM rows"),
        query(host, facts["handle"], grep="id"),
    ):
        assert len(json.dumps(answer, separators=",:", ensure_ascii=False).encode()) <= limit

    def page(number):
        return host.invoke("read_page", {"handle": facts["handle"], "page": number})

    count = int(re.search(r"of (\d+)", first["content"][-1]["text"])[1])
    assert "".join(text_of(page(number + 1)) for number in range(count)) == text
    assert f"has {count}" in error_of(page(count + 1))


def test_handles_cross_replicas_but_not_callers(sb):
    with Postgres() as postgres:
        sb.store = postgres.url
        first, second, stranger = configure(sb).stdio(), sb.serve().host(), sb.stdio("--user", "ana")
        text = LOG * 40
        handle = keep(first, text)
        assert select(second, handle, "SELECT count(*) FROM lines") == [[999 * 40]]
        assert text.startswith(text_of(second.invoke("read_page", {"handle": handle, "page": 1})))
        assert sent(second.invoke("s.echo", {"a": {"$result": handle}})) == {"a": text}
        assert "no such handle" in error_of(query(stranger, handle, grep="a"))
        assert "no such handle" in error_of(stranger.invoke("s.echo", {"a": {"$result": handle}}))
        assert calls(sb) == 2


def test_the_command_line_on_a_real_server(sb):
    (sb.folder / "app.log").write_bytes(LOG.encode() * 30)
    sb.configure({"files": reference_server("filesystem", str(sb.folder))})
    read = json.dumps({"path": str(sb.folder / "app.log")})
    handle = sb.json("invoke", "files.read_text_file", read, "--keep")["structuredContent"]["handle"]
    assert b"[ERROR]" not in b"".join(path.read_bytes() for path in sb.state_dir.glob("*.db*"))
    search = json.dumps({"handle": handle, "grep": "ERROR"})
    assert "[270 of 29970 lines match" in sb.run("invoke", "query_result", search).stdout

    def write(name, status):
        args = json.dumps({"path": str(sb.folder / name), "content": {"$result": handle}})
        return sb.run("invoke", "files.write_file", args, "--allow-destructive", status=status)

    write("copy.log", 0)
    assert (sb.folder / "copy.log").read_bytes() == LOG.encode() * 30
    sb.query("UPDATE parcels SET expires_at = expires_at - 3600 * 1000000")
    assert "kept for an hour" in write("late.log", 1).stderr and not (sb.folder / "late.log").exists()
