"""Access rules, each caller's share, and learning as a group. test_scope_property.py has the rest."""

from concurrent.futures import ThreadPoolExecutor

from harness import eventually, scripted_server, tool
from harness.provider import Provider
from test_learning import REQUEST, SERVERS, USUAL, WANTED, answers, correct, found

DB = [tool("query", "Query the database"), tool("drop_table", "Drop a table")]


def test_mistakes_never_leave_things_open(sb):
    rule = {"tools": ["db.*"], "groups": ["sre"]}
    for cause, sections in [
        ('did you mean "auth"', {"oidc": {"issuer": "https://id.example"}}),
        ("belongs at the top", {"servers": {"auth": {"issuer": "https://id.example"}}}),
        ('needs an "issuer"', {"auth": {"admin_group": "platform"}}),
        ("https://", {"auth": {"issuer": "http://id.example"}}),
        ("https://", {"auth": {"issuer": "https://id.example", "jwks_url": "http://127.0.0.1/keys"}}),
        ("one scope", {"auth": {"issuer": "https://id.example", "scopes": ["a b"]}}),
        ('did you mean "access"', {"acess": [rule]}),
        ('"access" must be', {"access": rule}),
        ("server.tool", {"access": [{**rule, "tools": ["db"]}]}),
        ('"groups" or "users"', {"access": [{"tools": ["db.*"]}]}),
        ('unknown setting "group"', {"access": [{**rule, "group": ["sre"]}]}),
    ]:
        assert cause in sb.configure(**sections).run("mcp", "list", status=1).stderr, sections

    slips = [{"tools": ["db.drop_tabel", "bd.*"], "users": ["ana"]}]
    sb.configure({"db": scripted_server(DB)}, access=slips)
    listed = sb.run("mcp", "tools", "--user", "bo")
    assert "query" in listed.stdout and "drop_table" not in listed.stdout
    assert 'taken to mean "drop_table"' in listed.stderr and '"bd.*" in "access"' in listed.stderr
    assert all("drop_table" in sb.run("mcp", "tools", *who).stdout for who in ([], ["--user", "ana"]))


def test_a_runaway_caller_leaves_room_for_the_rest(sb):
    log = sb.folder / "db.log"
    servers = {"db": {**scripted_server([tool("append", "Add a line", False)], log=log), "shared": True}}
    with Provider() as provider, ThreadPoolExecutor() as pool:
        serving = sb.configure(servers, **provider.sections({"caller_max_in_flight": 2})).serve()
        ana, bo = serving.host(provider.token("ana")), serving.host(provider.token("bo"))
        run = serving.http("POST", "/route", {"request": "agent:general"}, ana.token).json()["run_token"]
        stuck = [pool.submit(ana.invoke, "db.append", {"sleep": 60}) for _ in range(2)]
        eventually(lambda: log.exists() and log.read_text().count("tools/call") == 2)
        refused = serving.host(run).post("tools/list")
        assert refused.status == 429 and "caller_max_in_flight" in refused.json()["error"]["message"]
        assert serving.http("GET", "/servers", token=ana.token).status == 429
        assert not bo.invoke("db.append").get("isError")
        bo.invoke("db.append", {"exit": True})
        assert all(call.result()["isError"] for call in stuck)
        eventually(lambda: ana.post("tools/list").status == 200)

        sb.configure(servers, **provider.sections({"caller_requests_per_minute": 3}))
        eventually(lambda: ana.post("tools/list").status == 429)
        cy = serving.host(provider.token("cy"))
        replies = [cy.post("tools/list") for _ in range(4)]
        assert [reply.status for reply in replies] == [200, 200, 200, 429]
        assert replies[-1].headers["Retry-After"] == "20"
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert serving.http("POST", "/mcp", cancel, cy.token).status == 202


def test_a_group_shares_its_lessons_but_not_its_words(sb):
    with Provider() as provider:
        sections = provider.sections(
            {"learning_groups": ["harbour"], "keep_requests": True, "telemetry": False}
        )
        access = [{"tools": [WANTED], "groups": ["harbour"]}, {"tools": [WANTED], "users": list("abcdefg")}]
        users = {"g": {"groups": ["harbour"]}}
        serving = sb.configure(SERVERS, **sections, access=access, users=users).serve()

        def member(name, group="harbour"):
            return serving.host(provider.token(name, groups=[group])).wait_indexed()

        newcomer, outsider, barred = member("f"), member("f", "sales"), member("x")
        for name in "abcde":
            correct(serving.host(provider.token(name, groups=["harbour"])), times=1)
        answers(newcomer, WANTED)
        assert outsider.find_ids(REQUEST) == member("group:harbour", "sales").find_ids(REQUEST) == [USUAL]
        assert "marine" not in str(barred.find(REQUEST))
        assert found(sb, "--user", "g") == [WANTED]

        (shared,) = sb.json("learning show", "--group", "harbour")
        assert (shared["group"], shared["state"], shared["with_text"]) == ("harbour", "applied", 0)
        assert not sb.query("SELECT 1 FROM learning_acts WHERE user_id LIKE 'group:%' AND request NOT NULL")
        sb.run("learning", "reset", "--group", "harbour")
        answers(newcomer, USUAL)
