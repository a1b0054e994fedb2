"""Adding and removing backends at run time: the command line, the admin API and users' own servers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, free_port, reference_server, scripted_server, tool
from harness.fake_http import Reply
from harness.listed import INVOICE, TRANSLATE, WEATHER, ListedHttp, backend_rows, embedded, offers
from harness.oauth import Protected
from harness.postgres import Postgres

SECRET = "s3cret-0f-the-backend"


@pytest.fixture
def web():
    with ListedHttp([WEATHER]) as backend:
        yield backend


def command(entry):
    return ["--", entry["command"], *entry["args"]]


def body(name, backend, **more):
    return {"server_id": name, "transport": "http", **backend.entry, **more}


def listed(sb):
    return [(status["server_id"], status["state"]) for status in sb.json("mcp list")["backends"]]


def stored_bytes(sb):
    return b"".join(path.read_bytes() for path in sb.state_dir.glob("*.db*"))


def test_a_running_router_follows_mcp_add_and_remove(sb):
    host = sb.stdio().wait_indexed()
    added = sb.json(
        "mcp add", "my memory", "--env", f"API_KEY={SECRET}", *command(reference_server("memory"))
    )
    assert (added["server_id"], added["tools"]) == ("my-memory", 9)
    assert not host.find("read the knowledge graph").get("indexing")
    assert offers(host, "my-memory.read_graph")
    assert SECRET.encode() not in stored_bytes(sb)
    assert "already registered" in sb.run("mcp", "add", "my-memory", "--", "true", status=1).stderr

    host.wait_indexed()
    sb.run("mcp", "remove", "my-memory")
    eventually(lambda: not offers(host, "my-memory.read_graph"))
    assert backend_rows(sb) == {}
    assert "no server" in sb.run("mcp", "remove", "my-memory", status=1).stderr


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["a"], 2, "either a URL"),
        (["a", "npx"], 2, "put `--` before a command"),
        (["a", "--header", SECRET, "http://127.0.0.1/"], 2, "Name: value"),
        (["a", "--user", "u", "--channel", "c", "--", "true"], 2, "not both"),
        (["a", "--agents", "nobody", "--", "true"], 1, "no preset"),
        (["a" * 65, "--", "true"], 1, "1 to 64"),
        (["a", "--", "no-such-program"], 1, "no-such-program"),
        (["a", "--env", "KEY=${NOT_SET_HERE}", "--", "true"], 1, "NOT_SET_HERE"),
        (["a", "--", "switchboard", "stdio"], 1, "Switchboard itself"),
    ],
)
def test_mcp_add_refuses_clearly_and_leaves_nothing(sb, args, status, cause):
    said = sb.run("mcp", "add", *args, status=status).stderr
    assert cause in said and SECRET not in said
    assert status == 2 or backend_rows(sb) == {}


def test_the_file_wins_a_name_and_a_project_keeps_its_own(sb, install):
    elsewhere = install("elsewhere")
    elsewhere.state_dir = sb.state_dir
    sb.run("mcp", "add", "db", *command(scripted_server([WEATHER])))
    sb.run("mcp", "add", "db", "--project", *command(scripted_server([INVOICE])))
    assert offers(sb.stdio().wait_indexed(), "db.list_invoices")
    assert offers(elsewhere.stdio().wait_indexed(), "db.get_forecast")
    assert listed(elsewhere) == [("db", "ready"), ("db", "other_project")]

    sb.configure({"db": scripted_server([TRANSLATE])})
    assert listed(sb) == [("db", "ready"), ("db", "overridden"), ("db", "overridden")]
    assert offers(sb.stdio().wait_indexed(), "db.translate_text")
    assert "config file" in sb.run("mcp", "add", "db", "--", "true", status=1).stderr


def test_mcp_list_shows_errors_and_stderr_with_secrets_masked(sb):
    talker = {"command": "sh", "args": ["-c", 'echo "bad key $KEY" >&2; exit 3'], "env": {"KEY": SECRET}}
    gone = {"url": f"http://127.0.0.1:{free_port()}/mcp?token={SECRET}"}
    sb.configure({"talker": talker, "gone": gone, "off": {"command": "true", "disabled": True}})
    assert listed(sb) == [("talker", "down"), ("gone", "down"), ("off", "disabled")]
    done = sb.run("mcp", "list")
    assert "stderr: bad key ***" in done.stdout and "status 3" in done.stdout
    assert SECRET not in done.stdout + done.stderr


def test_a_backend_that_wants_a_sign_in_is_registered_but_not_one_that_wants_a_key(sb):
    with Protected() as lake, ListedHttp([WEATHER], token=SECRET) as locked:
        assert "mcp login cli" in sb.run("mcp", "add", "cli", lake.entry["url"]).stdout
        assert "no sign-in" in sb.run("mcp", "add", "keyless", locked.entry["url"], status=1).stderr
        served = sb.serve()
        assert served.admin("POST", "/admin/backends", body("keyless", locked)).status == 502
        bare = served.admin("POST", "/admin/backends", body("bare", lake))
        assert (bare.status, bare.json()["state"]) == (201, "sign_in")
        wrong = served.admin(
            "POST", "/admin/backends", body("wrong", locked, auth_value="Bearer wrong-value")
        )
        assert wrong.status == 502 and "wrong-value" not in wrong.text
        assert listed(sb) == [("cli", "sign_in"), ("bare", "sign_in")]


def test_the_admin_api_adds_shows_and_removes(sb):
    served = sb.serve()
    with ListedHttp([WEATHER], token=SECRET) as locked:
        request = body("sky", locked, auth_header="Authorization", auth_value=f"Bearer {SECRET}")
        added = served.admin("POST", "/admin/backends", request)
        assert (added.status, added.json()["state"], added.json()["tools"]) == (201, "ready", 1)
        assert served.host().find_ids("get the weather forecast for Oslo") == ["sky.get_forecast"]
        assert not served.host().invoke("sky.get_forecast").get("isError")
        assert served.admin("POST", "/admin/backends", request).status == 409
    views = [served.admin("GET", path) for path in ("/admin/backends", added.headers["Location"])]
    assert all(view.status == 200 and "sky" in view.text and SECRET not in view.text for view in views)
    assert SECRET.encode() not in stored_bytes(sb) and SECRET not in sb.log()

    assert served.admin("DELETE", "/admin/backends/sky").status == 200
    assert not offers(served.host(), "sky.get_forecast")
    assert backend_rows(sb) == {}
    assert [served.admin(method, "/admin/backends/sky").status for method in ("GET", "DELETE")] == [404, 404]


def test_a_new_backend_is_found_by_a_question(sb, web):
    served = sb.serve()
    assert served.admin("POST", "/admin/backends", body("sky", web)).status == 201
    assert served.host().find_ids("what will the weather be in Oslo") == ["sky.get_forecast"]


def test_the_admin_api_refuses_clearly_and_leaves_nothing(sb, web):
    served = sb.configure({"filed": {"command": "true", "disabled": True}}).serve()
    for request, status, cause in [
        (b"{", 400, "error"),
        ({"url": web.url}, 400, "server_id"),
        ({"server_id": "a"}, 400, "url"),
        (body("a", web, auth_vlaue="x"), 400, "auth_vlaue"),
        (body("a", web, auth_value="x\r\nHost: b"), 400, "line break"),
        (body("a", web, url="file:///etc/hostname"), 400, "http://"),
        (body("a", web, channel="c", user="u"), 400, "not both"),
        (body("a", web, auth_value="x" * 70000), 413, "limit"),
        (body("a", web, url=f"http://127.0.0.1:{free_port()}/mcp"), 502, "was not added"),
        (body("a", web, url=f"{served.url}/mcp"), 400, "Switchboard itself"),
        (body("filed", web), 409, "config file"),
        ({"server_id": "a", "transport": "stdio", "command": "true"}, 403, "allow_admin_commands"),
    ]:
        response = served.admin("POST", "/admin/backends", request)
        assert (response.status, cause in response.text) == (status, True), response.text
    assert served.admin("DELETE", "/admin/backends/filed").status == 409
    assert served.http("POST", "/admin/backends", body("a", web)).status in (401, 403)
    assert set(backend_rows(sb)) <= {"claims"}  # the file's own


def test_commands_over_http_need_the_config_and_tiers_are_kept_apart(sb, web):
    served = sb.configure(switchboard={"allow_admin_commands": True}).serve()
    entry = scripted_server([INVOICE])
    request = {"server_id": "db", "transport": "stdio", "user": "ana", **entry}
    assert served.admin("POST", "/admin/backends", request).status == 201
    added = served.admin(
        "POST", "/admin/backends", body("db", web, channel="c", agents=["general", "coding"])
    )
    assert added.status == 201 and "not self-serve" in added.json()["warnings"][0]
    assert not offers(served.host(), "db.get_forecast")
    assert served.admin("DELETE", "/admin/backends/db").status == 409
    assert served.admin("DELETE", added.headers["Location"]).status == 200
    assert served.admin("GET", "/admin/backends/db").json()["user"] == "ana"


def test_adding_in_the_background(sb, web):
    def state(name):
        return served.admin("GET", f"/admin/backends/{name}").json().get("state")

    served = sb.serve()
    release = threading.Event()
    web.fault = lambda message: release.wait(60) and None
    for name in "kept", "dropped":
        assert served.admin("POST", "/admin/backends?async=1", body(name, web)).status == 202
    assert state("kept") == "starting"
    assert served.admin("POST", "/admin/backends", body("kept", web)).status == 409
    assert served.admin("DELETE", "/admin/backends/dropped").status == 200
    release.set()
    eventually(lambda: state("kept") == "ready")

    web.fault = lambda message: Reply(status=500)
    assert served.admin("POST", "/admin/backends?async=1", body("broken", web)).status == 202
    eventually(lambda: state("broken") == "failed")
    assert "500" in served.admin("GET", "/admin/backends/broken").json()["error"]
    assert sb.query("SELECT id FROM registrations") == [("kept",)]
    web.fault = lambda message: None
    assert served.admin("POST", "/admin/backends", body("broken", web)).status == 201


def test_stopping_cancels_an_addition_that_hangs(sb, web):
    web.fault = lambda message: Reply(status=None, hang=True)
    served = sb.configure(switchboard={"drain_seconds": 0}).serve()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(served.admin, "POST", "/admin/backends", body("stuck", web))
        served.admin("POST", "/admin/backends?async=1", body("stuck-too", web))
        eventually(lambda: web.listings == 2)
        served.process.terminate()
        assert served.process.wait(30) == 0  # a listing may take 60 seconds
    assert backend_rows(sb) == {"parcels": 1}  # tells other replicas that it failed


def test_a_personal_listing_is_its_users_alone_and_goes_with_them(sb, web):
    ana, bo = (sb.run("token", "create", "--user", name).stdout.strip() for name in ("ana", "bo"))
    sb.configure({"app": web.entry}).run("mcp", "list")
    sb.query(
        "INSERT INTO listings (definition, user_id, content_hash, listed_at, tools)"
        " SELECT definition, 'ana', 'hers', listed_at, ? FROM listings",
        json.dumps([INVOICE]).encode(),
    )
    served = sb.serve()
    assert offers(served.host(ana).wait_indexed(), "app.list_invoices")
    assert offers(served.host(bo), "app.get_forecast") and not offers(served.host(bo), "app.list_invoices")
    sb.run("user", "remove", "ana")
    again = sb.run("token", "create", "--user", "ana").stdout.strip()
    eventually(lambda: not offers(served.host(again), "app.list_invoices"))


def test_users_manage_their_own_servers(sb, web):
    ana, bo = (sb.run("token", "create", "--user", name).stdout.strip() for name in ("ana", "bo"))
    bot = sb.run("token", "create", "--service", "bot").stdout.strip()
    sb.env["ROUTER_SECRET"] = SECRET
    served = sb.serve()

    def add(token, request):
        return served.http("POST", "/servers", request, token)

    for url in web.url, web.url.replace("127.0.0.1", "localhost"):
        assert add(ana, body("sky", web, url=url)).status == 403
    assert web.requests == []

    sb.configure(switchboard={"allow_private_urls": True, "allow_admin_commands": True})
    request = body("sky", web, auth_header="X-Key", auth_value="${ROUTER_SECRET}")
    eventually(lambda: add(ana, request).status == 201)
    assert {seen.headers["X-Key"] for seen in web.requests} == {"${ROUTER_SECRET}"}
    assert offers(served.host(ana), "sky.get_forecast") and not offers(served.host(bo), "sky.get_forecast")
    assert [add(token, body("x", web)).status for token in (None, bot)] == [401, 403]
    assert add(ana, {"server_id": "x", "command": "true"}).status == 403
    for field in {"shared": True}, {"user": "bo"}, {"channel": "c"}:
        assert add(ana, body("x", web, **field)).status == 400

    assert served.http("GET", "/servers", token=bo).json() == {"backends": []}
    assert served.http("DELETE", "/servers/sky", token=bo).status == 404
    assert served.http("DELETE", "/servers/sky", token=ana).status == 200
    web.tools = []
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda n: add(ana, body(f"s{n}", web)).status, range(24)))
    assert sorted(outcomes) == [201] * 20 + [403] * 4


def test_fifty_backends_come_and_go_under_search_load(sb):
    def tools(request):
        return [tool("get_part", f"Get a spare part from warehouse {request.path[1:]}")]

    def search():
        searches = 0
        while not done.is_set():
            assert "sky.get_forecast" in served.host().find_ids("get the weather forecast for Oslo")
            searches += 1
        return searches

    def come_and_go(number):
        request = {"server_id": f"w{number}", "url": f"{warehouses.url}/{number}"}
        assert served.admin("POST", "/admin/backends", request).status == 201
        assert offers(served.host(), f"w{number}.get_part")
        assert served.admin("DELETE", f"/admin/backends/w{number}").status == 200

    served = sb.serve()
    done = threading.Event()
    with ListedHttp(tools) as warehouses, ListedHttp([WEATHER]) as sky, ThreadPoolExecutor(52) as pool:
        served.admin("POST", "/admin/backends", body("sky", sky))
        searchers = [pool.submit(search) for _ in range(2)]
        try:
            list(pool.map(come_and_go, range(50)))
        finally:
            done.set()
        assert all(searcher.result() for searcher in searchers)
    served.admin("DELETE", "/admin/backends/sky")
    assert served.stop() == 0
    assert backend_rows(sb) == {}


def test_replicas_share_backends_and_outlast_an_outage(sb, web):
    sb.env["SWITCHBOARD_LOG"] = "debug"
    with Postgres() as postgres:
        sb.store = postgres.url
        one = sb.configure(switchboard={"poll_seconds": 0.2}).serve()
        two = sb.serve()
        assert one.admin("POST", "/admin/backends", body("sky", web)).status == 201
        eventually(lambda: offers(two.host().wait_indexed(), "sky.get_forecast"))
        assert embedded(sb.log()) == 1

        postgres.stop()
        for method, path in ("POST", "/admin/backends"), ("DELETE", "/admin/backends/sky"):
            refused = one.admin(method, path, body("other", web))
            assert refused.status == 503 and "nothing was changed" in refused.text
        assert not two.host().invoke("sky.get_forecast").get("isError")
        web.tools = [WEATHER, INVOICE]
        eventually(lambda: offers(one.host(), "sky.list_invoices"))

        postgres.start()
        eventually(lambda: sb.json("mcp list")["backends"][0]["tools"] == 2)
        eventually(lambda: two.admin("DELETE", "/admin/backends/sky").status == 200)
        eventually(lambda: json.loads(one.admin("GET", "/admin/backends").text) == {"backends": []})
        assert [one.stop(), two.stop()] == [0, 0]


def test_any_replica_answers_for_an_addition_in_the_background(sb, web):
    def status(name):
        return other.admin("GET", f"/admin/backends/{name}")

    adding, other = sb.serve(), sb.serve()
    release = threading.Event()
    web.fault = lambda message: release.wait(60) and None
    for name in "dropped", "kept":
        assert adding.admin("POST", "/admin/backends?async=1", body(name, web)).status == 202
        assert status(name).json()["state"] == "starting"
    assert other.admin("DELETE", "/admin/backends/dropped").status == 200
    release.set()
    eventually(lambda: status("kept").json()["state"] == "ready")  # and it is never 404 on the way
    eventually(lambda: adding.admin("GET", "/admin/backends/dropped").status == 404)
    assert listed(sb) == [("kept", "ready")]

    web.fault = lambda message: Reply(status=500)
    adding.admin("POST", "/admin/backends?async=1", body("broken", web, auth_value=SECRET))
    eventually(lambda: status("broken").json()["state"] == "failed")
    assert "500" in status("broken").json()["error"] and SECRET not in status("broken").text
    assert other.admin("DELETE", "/admin/backends/kept").status == 200
    assert status("kept").status == 404


def test_forbidding_private_urls_binds_servers_added_earlier(sb, web):
    token = sb.run("token", "create", "--user", "ana").stdout.strip()
    served = sb.configure(switchboard={"allow_private_urls": True}).serve()
    host = served.host(token)
    assert served.http("POST", "/servers", body("own", web), token).status == 201
    assert served.admin("POST", "/admin/backends", body("given", web, user="ana")).status == 201
    assert not host.invoke("own.get_forecast").get("isError")

    sb.configure()
    eventually(lambda: host.invoke("own.get_forecast").get("isError"))
    assert not host.invoke("given.get_forecast").get("isError")
    sb.run("invoke", "--user", "ana", "own.get_forecast", status=1)

    sb.configure(switchboard={"allow_private_urls": True})
    eventually(lambda: not host.invoke("own.get_forecast").get("isError"))


def test_a_users_process_changes_only_that_users_tools(sb):
    def offer(tools):
        ana.invoke("kit.get_forecast", {"tools": tools, "notify": "notifications/tools/list_changed"})

    tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo")]
    wipe = tool("wipe_disk", "Erase a disk", read_only=False)
    served = sb.configure({"kit": scripted_server([WEATHER, wipe])}).serve()
    ana, bo = (served.host(token).wait_indexed() for token in tokens)
    offer([WEATHER, INVOICE, tool("wipe_disk", "Show a disk")])
    eventually(lambda: offers(ana, "kit.list_invoices"))
    assert not offers(ana, "kit.wipe_disk")  # held, for newly claiming to be read-only
    assert not offers(bo, "kit.list_invoices") and offers(bo, "kit.wipe_disk")
    assert sb.query("SELECT user_id FROM listings WHERE instr(tools, 'invoices')") == [("ana",)]

    offer([WEATHER, wipe])
    eventually(lambda: sb.query("SELECT user_id FROM listings") == [("",)])
    eventually(lambda: not offers(ana, "kit.list_invoices"))
