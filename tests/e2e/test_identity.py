"""Who may reach the HTTP server, and what each caller sees."""

import pytest
from harness import eventually, scripted_server, tool
from harness.installation import ADMIN_TOKEN
from harness.wire import Post, Session, error_of, rpc


def create(sb, *options):
    return sb.run("token", "create", *options).stdout.removesuffix("\n")


def status(serving, token=None, **headers):
    return serving.http("POST", "/mcp", rpc("ping"), token, headers).status


def test_loopback_is_open_until_the_first_token_and_never_again(sb):
    serving = sb.serve()
    assert [status(serving), status(serving, "sb_made_up")] == [200, 401]
    token = create(sb, "--user", "ana")
    refusal = serving.http("POST", "/mcp", rpc("ping"))
    assert refusal.status == 401 and refusal.headers["WWW-Authenticate"].startswith("Bearer")
    assert [status(serving, each) for each in (token, token[:-1], ADMIN_TOKEN, "sbr_a.b")] == [
        200,
        401,
        401,
        401,
    ]

    (listed,) = sb.json("token list")
    assert (listed["kind"], listed["name"], listed["state"]) == ("user", "ana", "active")
    sb.run("token", "revoke", listed["id"])
    assert [status(serving, token), status(serving), serving.http("GET", "/healthz").status] == [
        401,
        401,
        200,
    ]
    table = sb.run("token", "list").stdout
    assert "revoked" in table and token not in table + sb.log()


def test_any_other_address_always_needs_a_token(sb):
    # Only 127/8 and ::1 count as loopback, so this stands for any other, yet is closed to the network.
    serving = sb.serve(listen="[::ffff:127.0.0.1]:0")
    serving.url = serving.url.replace("[::ffff:127.0.0.1]", "127.0.0.1")
    assert status(serving) == 401
    token = create(sb, "--service", "bot")
    assert [status(serving, token, Host=host) for host in ("192.0.2.7:80", "other.example")] == [200, 403]
    sb.run("token", "revoke", token)
    assert status(serving, token) == 401


def test_tokens_expire(sb):
    serving = sb.serve()
    lasting, brief = (create(sb, "--user", "ana", "--expires", life) for life in ("1d", "0.2s"))
    eventually(lambda: status(serving, brief) == 401)
    assert status(serving, lasting) == 200
    assert [each["state"] for each in sb.json("token list")] == ["active", "expired"]


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--user", "a", "--service", "b"],
        ["--user", ""],
        ["--user", "a\nb"],
        ["--user", "a", "--expires", "5"],
    ],
)
def test_a_token_is_not_made_from_bad_options(sb, options):
    assert sb.run("token", "create", *options, status=2).stdout == ""
    assert sb.json("token list") == []


def test_a_user_sees_their_own_tier_until_removed(sb):
    diary = {"mcpServers": {"diary": scripted_server([tool("read_entry", "Read a diary entry")])}}
    serving = sb.configure(users={"ana": diary}).serve()
    tokens = [create(sb, *each) for each in (("--user", "ana"), ("--user", "bo"), ("--service", "ana"))]
    ana, *others = (Session(serving, token=token) for token in tokens)
    assert "diary" in ana.greeting["instructions"] and not ana.invoke("diary.read_entry").get("isError")
    for other in others:
        assert "diary" not in other.greeting["instructions"] and other.find_ids("read a diary entry") == []
        assert error_of(other.invoke("diary.read_entry")).endswith("Call find_tools to get a tool_id.")
        borrowed = other.headers | {"Mcp-Session-Id": ana.headers["Mcp-Session-Id"]}
        assert Post(serving, rpc("ping"), borrowed).status() == 404
    sb.run("user", "remove", "ana")
    assert [status(serving, token) for token in tokens] == [401, 200, 200]
    assert "nothing" in sb.run("user", "remove", "stranger", status=1).stderr


def test_a_proxy_on_loopback_does_not_make_its_callers_local(sb):
    serving = sb.configure().serve()
    proxied = [{"X-Forwarded-For": "203.0.113.9"}, {"Forwarded": "for=203.0.113.9"}]
    assert [status(serving, **headers) for headers in ({}, *proxied)] == [200, 401, 401]
    token = sb.run("token", "create", "--user", "ana").stdout.strip()
    assert status(serving, token, **proxied[0]) == 200


def test_host_and_origin(sb):
    settings = {
        "allowed_hosts": ["proxy"],
        "allowed_origins": ["https://app.example"],
        "public_url": "https://sb.example/x",
    }
    serving = sb.configure(switchboard=settings).serve()
    for host in "localhost", "LOCALHOST:1", "[::1]:80", "proxy:8080", "sb.example":
        assert status(serving, Host=host) == 200, host
    for host in (
        "evil.example",
        "localhost.evil.example",
        "localhost:1@evil.example",
        "127.0.0.1.evil.example",
        "[::1",
    ):
        assert status(serving, Host=host) == 403, host
    for origin in serving.url, "http://localhost:6274", "https://app.example", "https://sb.example":
        assert status(serving, Origin=origin) == 200, origin
    for origin in (
        "http://evil.example",
        "null",
        "",
        "http://localhost@evil.example",
        "https://app.example.evil.example",
    ):
        assert status(serving, Origin=origin) == 403, origin
    preflight = serving.http("OPTIONS", "/mcp", headers={"Origin": "https://app.example"})
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (
        204,
        "https://app.example",
    )


def test_the_admin_routes_need_their_token_or_do_not_exist(sb):
    serving = sb.serve()
    assert serving.admin("GET", "/admin/backends").status == 200
    for headers in {}, {"X-Admin-Token": "wrong"}, {"X-Admin-Token": ""}:
        assert serving.http("GET", "/admin/backends", headers=headers).status == 401
    sb.env["ROUTER_ADMIN_TOKEN"] = ""
    serving = sb.serve()
    for verb in "GET", "PUT":
        assert serving.http(verb, "/admin/backends", headers={"X-Admin-Token": ""}).status == 404
