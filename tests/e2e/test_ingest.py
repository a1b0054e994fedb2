"""The background pipeline: warm starts, its triggers, and what it does when things fail."""

import json
import random
import sqlite3
import time

import pytest
from harness import eventually, reference_server, scripted_server, tool
from harness.fake_http import Reply
from harness.listed import INVOICE, TRANSLATE, WEATHER, ListedHttp, embedded, offers, tools_file

FAST = {"poll_seconds": 0.1}


@pytest.fixture
def sb(sb):
    sb.env["SWITCHBOARD_LOG"] = "debug"
    return sb


def statuses(sb, *args):
    return {status["server_id"]: status for status in sb.json("mcp list", *args)["backends"]}


def behind_script(script, entry):
    """The same backend, started by a script that counts its starts and that a test can break."""
    script.write_text(f'#!/bin/sh\necho >> "{script}.starts"\nexec "{entry["command"]}" "$@"\n')
    script.chmod(0o700)
    return {**entry, "command": str(script)}


def starts(script):
    return len(script.with_name(f"{script.name}.starts").read_text())


def test_a_restart_embeds_nothing_and_waits_for_no_backend(sb):
    script = sb.folder / "start"
    sb.configure({"files": behind_script(script, reference_server("filesystem", sb.folder))})
    first = sb.run("find", "--json", "create a new directory")
    assert embedded(first.stderr) > 10
    script.write_text("#!/bin/sh\nexec sleep 600\n")

    answer = sb.stdio().wait_indexed().find("create a new directory")
    assert [found["tool_id"] for found in answer["tools"]] == ["files.create_directory"]
    assert not answer.get("degraded")
    assert embedded(sb.log()) == 0


def test_a_large_server_is_searched_by_its_words_while_it_is_embedded_and_saved(sb):
    text = "Gives the rows of table {} that changed since a date, with who changed each of them and why"
    tools = [WEATHER, *(tool(f"rows_{number}", text.format(number)) for number in range(3000))]
    with ListedHttp(tools) as server:
        sb.configure({"big": server.entry})
        host = sb.stdio()
        answer = eventually(lambda: (found := host.find("weather forecast"))["tools"] and found)
        assert answer["tools"][0]["tool_id"] == "big.get_forecast"
        assert answer["indexing"] and answer["degraded"]
        saved = eventually(lambda: sb.query("SELECT count(*) FROM vectors")[0][0])
        assert saved < len(tools)


def test_configs_that_share_a_store_keep_their_own_backends_and_vectors(sb, install):
    other = install("other")
    other.state_dir, other.env = sb.state_dir, sb.env
    with ListedHttp([TRANSLATE]) as common:
        sb.configure({"db": scripted_server([WEATHER]), "words": common.entry})
        other.configure({"db": scripted_server([INVOICE]), "lingo": common.entry})
        ours, theirs = sb.stdio(), other.stdio()
        eventually(lambda: offers(ours, "db.get_forecast") and offers(ours, "words.translate_text"))
        eventually(lambda: offers(theirs, "db.list_invoices") and offers(theirs, "lingo.translate_text"))
        assert not offers(ours, "db.list_invoices") and not offers(theirs, "db.get_forecast")
        for installation, host in (sb, ours), (other, theirs):
            host.wait_indexed()
            assert embedded(installation.run("mcp", "list").stderr) == 0


def test_processes_that_start_together_embed_once(sb):
    sb.configure({"many": scripted_server([tool(f"job_{n}", f"Run job number {n}") for n in range(20)])})
    for host in [sb.stdio(initialize=False) for _ in range(3)]:
        assert offers(host.initialize().wait_indexed(), "many.job_7")
    assert embedded(sb.log()) == 20


def test_polling_embeds_only_what_changed_and_starts_no_command(sb):
    script = sb.folder / "start"
    with ListedHttp([WEATHER, INVOICE]) as web:
        idle = behind_script(script, scripted_server([]))
        host = sb.configure({"web": web.entry, "idle": idle}, switchboard=FAST).stdio().wait_indexed()
        started, listed = starts(script), web.listings
        eventually(lambda: web.listings >= listed + 2)
        assert embedded(sb.log()) == 2

        web.tools = [WEATHER, TRANSLATE]
        eventually(lambda: offers(host, "web.translate_text"))
        assert not offers(host, "web.list_invoices")
        assert (embedded(sb.log()), starts(script)) == (3, started)
        assert sb.query("SELECT count(*) FROM vectors") == [(2,)]


def test_a_stopped_command_is_listed_again_after_a_day(sb):
    tools = tools_file(sb.folder / "tools.json", [WEATHER])
    sb.configure({"app": scripted_server(tools)}, switchboard=FAST).run("mcp", "list")
    tools_file(tools, [INVOICE])
    sb.query("UPDATE listings SET listed_at = listed_at - 25 * 3600 * 1000000")
    host = sb.stdio()
    eventually(lambda: offers(host, "app.list_invoices"))


def test_an_upgrade_swaps_tools_in_one_step_on_reconnect_and_on_notice(sb):
    def versioned(number):
        return [tool(f"a{number}", "Get the weather forecast"), tool(f"b{number}", "List unpaid invoices")]

    def swapped_to(number):
        served = [host.find_ids(f"app.{name}{number}") == [f"app.{name}{number}"] for name in "ab"]
        assert served != [True, False]
        return all(served)

    tools = tools_file(sb.folder / "tools.json", versioned(1))
    host = sb.configure({"app": scripted_server(tools)}).stdio().wait_indexed()
    tools_file(tools, versioned(2))
    host.invoke("app.a1")
    eventually(lambda: swapped_to(2))
    tools_file(tools, versioned(3))
    host.invoke("app.a2", {"notify": "notifications/tools/list_changed"})
    eventually(lambda: swapped_to(3))
    assert not offers(host, "app.a1") and not offers(host, "app.b2")


def test_the_config_is_reloaded_and_a_bad_edit_keeps_the_last_good_one(sb):
    weather, money = scripted_server([WEATHER]), scripted_server([INVOICE])
    host = sb.configure({"sky": weather}).stdio().wait_indexed()
    sb.configure({"sky": weather, "money": {**money, "sandboxEnabled": True, "ignoreUnsupported": True}})
    eventually(lambda: offers(host, "money.list_invoices"))
    assert "its sandbox cannot be honoured" in sb.log()

    sb.config.write_text("")
    time.sleep(0.45)  # long enough to be seen, were it to be applied
    assert offers(host, "sky.get_forecast")
    sb.config.write_text('{"mcpServers": {\n"sky": }')
    eventually(lambda: "config.json:2" in sb.log() and "last good config" in sb.log())
    assert offers(host, "sky.get_forecast")

    sb.config.write_text(json.dumps({"mcpServers": {"money": money}}))
    eventually(lambda: not offers(host, "sky.get_forecast"))
    assert offers(host, "money.list_invoices")
    assert embedded(sb.log()) == 2


def test_notices_still_arrive_after_an_edit_that_keeps_the_process(sb):
    tools = tools_file(sb.folder / "tools.json", [WEATHER, INVOICE])
    host = sb.configure({"app": scripted_server(tools)}).stdio().wait_indexed()
    host.invoke("app.get_forecast")
    sb.configure({"app": {**scripted_server(tools), "excludeTools": ["list_invoices"]}})
    eventually(lambda: not offers(host, "app.list_invoices"))
    tools_file(tools, [WEATHER, TRANSLATE])
    host.invoke("app.get_forecast", {"notify": "notifications/tools/list_changed"})
    eventually(lambda: offers(host, "app.translate_text"))


def half_read(message):
    if message.get("params", {}).get("cursor"):
        return Reply(status=500)
    return ListedHttp.result(message, {"tools": [INVOICE], "nextCursor": "2"})


@pytest.mark.parametrize(
    "fault",
    [half_read, lambda m: ListedHttp.result(m, {"tools": []}, cut=20), lambda m: ListedHttp.result(m, {})],
    ids=["second-page-fails", "cut-off", "no-list"],
)
def test_a_failed_listing_never_empties_a_backend(sb, fault):
    with ListedHttp([WEATHER, INVOICE]) as web:
        assert statuses(sb.configure({"web": web.entry}))["web"]["tools"] == 2
        web.fault = fault
        for status in statuses(sb, "--refresh")["web"], statuses(sb)["web"]:
            assert status["tools"] == 2 and status["error"]
        web.fault = lambda message: None
        statuses(sb, "--refresh")
        assert "error" not in statuses(sb)["web"]


def test_slow_and_missing_backends_hold_nothing_up_and_are_retried(sb):
    late = sb.folder / "late"
    slow = {f"slow{n}": {"command": "sleep", "args": ["600", str(n)]} for n in range(3)}
    weather = scripted_server([WEATHER])
    sb.configure({**slow, "late": {**weather, "command": str(late)}, "money": scripted_server([INVOICE])})
    host = sb.stdio()
    assert not host.invoke("money.list_invoices").get("isError")
    eventually(lambda: 'server "late"' in sb.log())
    behind_script(late, weather)
    eventually(lambda: 'server "late": embedded 1' in sb.log())
    assert statuses(sb, "--wait", "0")["slow0"]["state"] == "starting"


def test_removal_cancels_the_retries(sb):
    with ListedHttp([WEATHER]) as web:
        web.fault = lambda message: Reply(status=503)
        served = sb.configure({"web": web.entry}, switchboard=FAST).serve()
        eventually(lambda: web.listings >= 2)
        sb.configure(switchboard=FAST)
        eventually(lambda: served.admin("GET", "/admin/backends").json() == {"backends": []})
        web.fault = lambda message: None
        time.sleep(0.6)  # several retries' worth
        assert served.admin("GET", "/admin/backends").json() == {"backends": []}
        assert sb.query("SELECT count(*) FROM listings") == [(0,)]


def test_without_a_model_words_serve_and_vectors_follow(sb):
    sb.configure({"sky": scripted_server([WEATHER])})
    sb.env["SWITCHBOARD_MODEL_DIR"] = str(sb.folder / "no-model")
    answer = sb.json("find", "weather forecast")
    assert answer["degraded"] and not answer.get("indexing")
    assert [found["tool_id"] for found in answer["tools"]] == ["sky.get_forecast"]
    del sb.env["SWITCHBOARD_MODEL_DIR"]
    done = sb.run("find", "--json", "weather forecast")
    assert embedded(done.stderr) == 1 and not json.loads(done.stdout).get("degraded")


def test_vectors_of_another_network_are_made_anew(sb):
    sb.configure({"sky": scripted_server([WEATHER])}).run("mcp", "list")
    for table in "vectors", "listing_vectors":
        sb.query(f"UPDATE {table} SET model = 'an-older-network/sky'")
    assert [embedded(sb.run("mcp", "list").stderr) for _ in range(2)] == [1, 0]


def test_a_kill_at_any_point_leaves_a_store_that_opens_whole(sb):
    def catalog(version):
        def tools(request):
            return [tool(f"job_{n}", f"Run job {n} of {request.path}, version {version}") for n in range(6)]

        return tools

    chance = random.Random(6)
    with ListedHttp(catalog(0)) as web:
        sb.configure({f"s{n}": {"url": f"{web.url}/{n}"} for n in range(4)}, switchboard=FAST)
        for version in range(6):
            web.tools, listed = catalog(version), web.listings + chance.randint(1, 4)
            process = sb.spawn("serve", "--listen", "127.0.0.1:0")
            eventually(lambda listed=listed: web.listings >= listed)
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
            process.wait()
            assert sb.query("PRAGMA integrity_check") == [("ok",)]
            assert all(len(json.loads(tools)) == 6 for (tools,) in sb.query("SELECT tools FROM listings"))
        after = statuses(sb, "--refresh")
        assert [(status["state"], status["tools"]) for status in after.values()] == [("ready", 6)] * 4
    assert sb.query("SELECT count(*) FROM vectors") == [(24,)]


def test_an_unreadable_stored_listing_is_fetched_again(sb):
    sb.configure({"sky": scripted_server([WEATHER])}).run("mcp", "list")
    sb.query("UPDATE listings SET tools = ?", sqlite3.Binary(b"[{"))
    assert statuses(sb)["sky"]["tools"] == 1


def test_a_locked_store_delays_no_tool_and_is_written_afterwards(sb):
    servers = {"known": scripted_server([WEATHER])}
    sb.configure(servers).run("mcp", "list")
    sb.configure(servers | {f"new{n}": scripted_server([INVOICE], instructions=str(n)) for n in range(6)})
    holder = sqlite3.connect(sb.state_dir / "switchboard.db")
    holder.execute("BEGIN IMMEDIATE")
    host = sb.stdio().wait_indexed()  # ten seconds a write would outlast the patience
    assert not host.invoke(f"new5.{INVOICE['name']}").get("isError")
    holder.close()
    for table in ("listings", "listing_statuses", "lineages"):
        eventually(lambda table=table: sb.query(f"SELECT COUNT(*) FROM {table}") == [(7,)])
