"""Signing in to remote backends, by command and by link, and keeping the sign-in alive."""

import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import urlencode

import pytest
from harness import eventually, free_port
from harness.backends import fail, succeed, works
from harness.fake_http import FakeHttp, Reply
from harness.oauth import fields_of, follow, link_in, visit
from harness.postgres import Postgres
from harness.tls import REMOTE_NAME, Proxy, secure, use_proxy

REQUEST = "show which account is signed in to the data lake"


def token_for(sb, user):
    return sb.run("token", "create", "--user", user).stdout.strip()


def signed_in(sb):
    sb.run("mcp", "login", "lake")
    return sb.stdio().wait_indexed()


def test_a_running_router_follows_login_and_logout(sb, lake):
    host = sb.stdio().wait_indexed()
    assert "`switchboard mcp login lake`" in host.find(REQUEST)["note"]
    assert "`switchboard mcp login lake`" in fail(host, "lake.whoami")

    output = sb.run("mcp", "login", "lake")
    assert f"{lake.url}/authorize?" in output.stdout
    eventually(lambda: host.find_ids(REQUEST) == ["lake.whoami"])
    assert succeed(host, "lake.whoami") == "ana"
    stored = b"".join(path.read_bytes() for path in sb.state_dir.rglob("*") if path.is_file())
    assert b"secret-" not in stored and "secret-" not in sb.log() + output.stdout + output.stderr

    sb.run("mcp", "logout", "lake")
    eventually(lambda: not host.find_ids(REQUEST))
    assert "mcp login" in fail(host, "lake.whoami")
    assert not sb.query("SELECT * FROM credentials")


def test_the_returning_address_may_be_pasted_and_a_stray_visit_changes_nothing(sb, lake):
    sb.env["BROWSER"] = "true"
    login = sb.spawn("mcp", "login", "lake")
    url = next(line for line in login.stdout if b"/authorize" in line).decode().strip()
    assert visit(fields_of(url)["redirect_uri"] + "?code=x&state=guess")[0] == 400
    login.stdin.write(visit(url)[1].encode() + b"\n")
    login.stdin.flush()
    assert login.wait() == 0
    assert "ana" in sb.run("invoke", "lake.whoami").stdout


def test_parallel_calls_in_several_processes_refresh_once(sb, lake):
    hosts = [signed_in(sb), sb.stdio().wait_indexed(), sb.stdio().wait_indexed()]
    with ThreadPoolExecutor(12) as pool:
        for refreshes in 1, 2:
            lake.access.clear()
            assert set(pool.map(lambda host: succeed(host, "lake.whoami"), hosts * 4)) == {"ana"}
            assert (lake.refreshes, lake.reuses) == (refreshes, 0)


def test_a_token_that_is_about_to_expire_is_refreshed_first(sb, lake):
    lake.lifetime = 0.2
    host = signed_in(sb)
    lake.lifetime = 3600
    before = lake.refreshes
    eventually(lambda: succeed(host, "lake.whoami") and lake.refreshes)  # though the backend refuses nothing
    assert lake.refreshes <= before + 2 and not lake.reuses


def test_only_invalid_grant_discards_a_refresh_token(sb, lake):
    host = signed_in(sb)
    lake.access.clear()
    for fault in (
        Reply(status=None),
        Reply(status=503),
        Reply(b"<html>"),
        Reply({"error": "invalid_client"}, 401),
    ):
        lake.overrides["/token"] = fault
        assert "not run" in fail(host, "lake.whoami")
    lake.overrides.clear()
    assert succeed(host, "lake.whoami") == "ana"

    lake.access.clear()
    lake.refresh.clear()
    said = [fail(host, "lake.whoami") for _ in range(3)]
    assert all("mcp login" in text for text in said) and lake.reuses == 1
    assert "secret-" not in "".join(said) + sb.log()


def test_more_rights_are_asked_for_and_other_tools_go_on_working(sb, lake):
    host = signed_in(sb)
    assert "mcp login" in fail(host, "lake.post_note")
    assert host.find_ids(REQUEST) == ["lake.whoami"]
    assert "scope=read%20write&" in sb.run("mcp", "login", "lake").stdout.replace("\n", "&")
    eventually(lambda: works(host, "lake.post_note"))


def test_nobody_rides_on_anothers_sign_in(sb, lake):
    tokens = [token_for(sb, user) for user in ("ana", "bo")]
    lake.account = "operator"
    sb.run("mcp", "login", "lake")
    lake.account = "ana"
    sb.run("mcp", "login", "lake", "--user", "ana")
    serving = sb.serve()
    ana, bo = (serving.host(token).wait_indexed() for token in tokens)
    eventually(lambda: works(ana, "lake.only_ana"))
    assert succeed(ana, "lake.whoami") == "ana"
    assert not bo.find_ids(REQUEST) and link_in(bo.find(REQUEST)["note"])
    assert link_in(fail(bo, "lake.whoami"))
    assert "only_ana" not in str(bo.find("only_ana")["tools"])
    told = [bo.find(REQUEST), fail(bo, "lake.who_am_i"), fail(bo, "pond.who_am_i")]
    assert "whoami" not in str(told) and link_in(told[1])


def test_a_person_is_told_whose_link_it_is_before_their_account_is_connected(sb, lake):
    token = token_for(sb, "<eve>")
    eve = sb.configure({"lake": lake.entry}).serve().host(token).wait_indexed()
    callback = visit(visit(link_in(fail(eve, "lake.whoami")))[1])[1]
    browser = {"Accept": "text/html"}
    for url, headers in (callback + "&confirm=1", browser), (callback, {"Sec-Fetch-Dest": "image"}):
        page = visit(url, headers)[1]
        assert "Connect your lake account to the Switchboard user &lt;eve&gt;?" in page
    assert not lake.count("/token")
    form = {name: unescape(value) for name, value in re.findall(r'name=(\w+) value="(.*?)"', page)}
    assert "Signed in" in visit(f"{callback.partition('?')[0]}?{urlencode(form)}", browser)[1]
    eventually(lambda: works(eve, "lake.whoami"))


def test_a_shared_sign_in_is_the_operators_to_make(sb, lake):
    token = token_for(sb, "bo")
    bo = sb.configure({"lake": lake.entry | {"shared": True}}).serve().host(token).wait_indexed()
    said = fail(bo, "lake.whoami")
    assert "operator to run `switchboard mcp login lake`" in said and "/oauth/" not in said
    sb.run("mcp", "login", "lake")
    eventually(lambda: works(bo, "lake.whoami"))


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request, sb):
    if request.param == "sqlite":
        yield
        return
    with Postgres() as postgres:
        sb.store = postgres.url
        yield
        sb.close()


def test_a_link_works_once_on_any_replica_for_its_own_user(sb, lake, either_store):
    port = free_port()
    sb.configure({"lake": lake.entry}, switchboard={"public_url": f"http://127.0.0.1:{port}"})
    tokens = [token_for(sb, user) for user in ("ana", "bo")]
    front, other = sb.serve(listen=f"127.0.0.1:{port}"), sb.serve()
    ana, bo = (other.host(token).wait_indexed() for token in tokens)
    link = link_in(ana.find(REQUEST)["note"])
    assert link.startswith(front.url) and link == link_in(fail(ana, "lake.whoami"))
    bos_link = link_in(fail(bo, "lake.whoami"))
    assert visit(bos_link.rpartition(".")[0] + "." + link.rpartition(".")[2])[0] == 400

    visit(link)  # as a chat program's preview does
    callback = visit(visit(link.replace(front.url, other.url))[1])[1]
    assert visit(callback) == (
        200,
        "Signed in to lake for the Switchboard user ana. You can close this tab.\n",
    )
    assert visit(callback)[0] == visit(link)[0] == 400
    eventually(lambda: ana.find_ids(REQUEST) == ["lake.whoami"])
    assert succeed(ana, "lake.whoami") == "ana"
    assert link_in(fail(bo, "lake.whoami")) == bos_link

    registered = lake.count("/register")
    lake.account = "bo"
    assert follow(bos_link)[0] == 200
    eventually(lambda: works(bo, "lake.only_bo"))
    assert (succeed(ana, "lake.whoami"), lake.count("/register")) == ("ana", registered)


def test_a_remote_backend_cannot_steer_us_to_this_machine(sb, lake, tmp_path):
    sb.env["SSL_CERT_FILE"] = secure(lake, tmp_path)
    lake.origin = f"https://{REMOTE_NAME}"
    with Proxy(lake.server_port) as proxy, FakeHttp(lambda _: Reply({})) as local:
        use_proxy(sb.env, proxy, NO_PROXY="127.0.0.1", BROWSER="true")
        sb.configure({"lake": lake.entry})
        document = "/.well-known/oauth-protected-resource/mcp"
        for target, said in (local.url, "not HTTPS"), (local.url.replace("http", "https"), "private address"):
            lures = [
                (
                    {
                        "/mcp": Reply(
                            status=401, headers={"WWW-Authenticate": f'Bearer resource_metadata="{target}"'}
                        )
                    },
                    {},
                ),
                ({document: Reply(status=302, headers={"Location": target})}, {}),
                ({document: Reply({"resource": lake.origin, "authorization_servers": [target]})}, {}),
                *(({}, {f"{name}_endpoint": target}) for name in ("authorization", "token", "registration")),
            ]
            for lake.overrides, lake.metadata in lures:  # noqa: B020
                assert said in sb.run("mcp", "login", "lake", status=1).stderr
        assert not local.requests


def test_what_stops_a_login_is_named(sb, lake):
    def complaint(name="lake"):
        return sb.run("mcp", "login", name, status=1).stderr

    keyed = lake.entry | {"headers": {"Authorization": "Bearer old"}}
    sb.configure({"lake": lake.entry, "keyed": keyed, "local": {"command": "true"}})
    assert "no server 'nope'" in complaint("nope")
    assert "Authorization header" in complaint("keyed")
    assert "command" in complaint("local")
    for lake.metadata, said in [  # noqa: B020
        ({"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({"registration_endpoint": None}, "clientId"),
        ({"authorization_endpoint": "file:///page.html"}, "malformed"),
    ]:
        assert said in complaint()
    assert not sb.query("SELECT * FROM credentials")
