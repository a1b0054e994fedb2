"""Single sign-on: `serve` as an OAuth resource server."""

import base64
import json
import subprocess
import time

import jwt
import pytest
from harness import NODE, ROOT, Installation, eventually, reference_server, scripted_server, tool
from harness.fake_http import Reply
from harness.provider import Provider, public_jwk
from harness.support import PATIENCE

METADATA = "/.well-known/oauth-protected-resource/mcp"


def ask(serving, token):
    return serving.host(token).post("tools/list")


def test_official_clients_sign_in_through_a_real_provider(sb):
    note = sb.folder / "note.txt"
    note.write_text("for sre only")
    script = [NODE, ROOT / "tests/e2e/sdk/sign_on.js"]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        serving = sb.configure(
            {"files": reference_server("filesystem", sb.folder)},
            auth={"issuer": node.stdout.readline().strip(), "required_scopes": ["tools"]},
            access=[{"tools": ["files.*"], "groups": ["sre"]}],
        ).serve()
        eventually(lambda: '"ready"' in serving.admin("GET", "/admin/backends").text)
        plan = {
            "url": f"{serving.url}/mcp",
            "people": [
                {"name": "ana", "groups": ["sre"], "client": "v2-modern"},
                {"name": "bo", "groups": ["all", "sre"], "client": "v1"},
                {"name": "cy", "groups": ["sales"], "client": "v2-legacy"},
            ],
            "request": "read the text file note.txt",
            "tool_id": "files.read_text_file",
            "args": {"path": str(note)},
        }
        seen = json.loads(node.communicate(json.dumps(plan) + "\n", PATIENCE)[0])
    assert all(each["renewed"] for each in seen.values())
    for member in seen["ana"], seen["bo"]:
        assert member["tools"][0].startswith("files.read")
        assert member["result"]["content"][0]["text"] == "for sre only"
    assert seen["cy"]["tools"] == [] and seen["cy"]["result"]["isError"]


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    sb = Installation(tmp_path_factory.mktemp("company"))
    del sb.env["ROUTER_ADMIN_TOKEN"]
    with Provider("/realms/staff") as provider:
        provider.published += ["ec-1", "weak-1"]
        sb.configure(
            {"db": scripted_server([tool("query", "Query the database")], log=sb.folder / "db.log")},
            **provider.sections(
                admin_group="platform", groups_claim="realm.roles", scopes=["mcp", "profile"]
            ),
            access=[{"tools": ["db.*"], "groups": ["sre"]}],
            users={"di": {"groups": ["platform", "sre"]}},
        )
        yield sb, sb.serve(), provider
    sb.close()


def test_a_host_is_told_where_to_sign_in(company):
    _, serving, provider = company
    anonymous = ask(serving, None)
    assert anonymous.status == serving.http("POST", "/route", {"request": "hi", "user": "a"}).status == 401
    assert anonymous.headers["WWW-Authenticate"] == (
        f'Bearer realm="switchboard", resource_metadata="{provider.PUBLIC_URL}{METADATA}", '
        'scope="mcp profile"'
    )
    for path in METADATA, METADATA.removesuffix("/mcp"):
        metadata = serving.http("GET", path).json()
        assert metadata["resource"] == f"{provider.PUBLIC_URL}/mcp"
        assert metadata["authorization_servers"] == [provider.issuer]


def test_tokens_as_providers_write_them_are_accepted(company):
    _, serving, provider = company
    ours = f"{provider.PUBLIC_URL}/mcp"
    for variant in [
        {},
        {"algorithm": "PS384"},
        {"key": "ec-1"},
        {"aud": ["account", ours]},
        {"iss": provider.issuer + "/", "aud": ours + "/"},
        {"header": {"kid": None, "typ": "JWT"}},
        {"nbf": time.time() + 30, "iat": None},
        {"realm": {"roles": [f"group-{number:030}" for number in range(300)]}},
    ]:
        assert ask(serving, provider.token("ana", **variant)).status == 200, variant


def test_wrong_tokens_are_refused_with_the_cause(company):
    _, serving, provider = company
    good = provider.token("ana")
    header, claims, signature = good.split(".")
    unsigned = jwt.decode(good, options={"verify_signature": False})
    elliptic = base64.urlsafe_b64encode(b'{"alg":"ES256","kid":"rsa-1"}').decode().rstrip("=")
    assert ask(serving, good).status == 200
    for cause, token in [
        ("audience", provider.token("ana", aud="https://other.example/mcp")),
        ("audience", provider.token("ana", aud=[provider.PUBLIC_URL])),
        ("audience", provider.token("ana", aud=None)),
        ("issuer", provider.token("ana", iss=provider.url)),
        ("issuer", provider.token("ana", iss=provider.issuer + "2")),
        ("algorithm", jwt.encode(unsigned, None, "none")),
        ("algorithm", jwt.encode(unsigned, public_jwk("rsa-1")["n"], "HS256", {"kid": "rsa-1"})),
        ("expired", provider.token("ana", exp=time.time() - 1)),
        ("no expiry", provider.token("ana", exp=None)),
        ("not valid yet", provider.token("ana", nbf=time.time() + 600)),
        ("not an access token", provider.token("ana", header={"typ": "logout+jwt"})),
        ("not an access token", provider.token("ana", at_hash="x")),
        ("bound to a key", provider.token("ana", cnf={"jkt": "x"})),
        ("sub claim", provider.token(None)),
        ("sub claim", provider.token("ana\0bo")),
        ("not a signed JWT", "opaque"),
        ("not a signed JWT", f"{good}.x.y"),
        ("signature", f"{header}.{provider.token('bo').split('.')[1]}.{signature}"),
        ("signature", f"{elliptic}.{claims}.{signature}"),
    ]:
        response = ask(serving, token)
        assert (response.status, cause in response.text) == (401, True), (cause, response.text)
        assert 'error="invalid_token"' in response.headers["WWW-Authenticate"]


def test_groups_reach_runs_and_no_token_reaches_a_backend(company):
    sb, serving, provider = company
    expiry = time.time() + 100
    member, other = provider.token("eve", realm={"roles": ["sre"]}, exp=expiry), provider.token("fay")

    def run_of(token):
        return serving.http("POST", "/route", {"request": "agent:general"}, token).json()["run_token"]

    run, own = run_of(member), sb.run("token", "create", "--user", "di").stdout.strip()
    for token, allowed in (member, True), (run, True), (own, True), (other, False), (run_of(other), False):
        assert bool(serving.host(token).invoke("db.query").get("isError")) != allowed
    assert not any(part in (sb.folder / "db.log").read_text() + sb.log() for part in member.split("."))
    lifetime = json.loads(base64.urlsafe_b64decode(run.removeprefix("sbr_").split(".")[0] + "=="))
    assert lifetime["expires"] / 1e6 == pytest.approx(expiry, abs=1)

    sb.run("user", "remove", "eve", status=None)  # it is 1 if nothing of hers has been stored yet
    assert ask(serving, member).status == ask(serving, run).status == 401
    assert ask(serving, provider.token("eve", iat=time.time() + 1)).status == 200


def test_members_of_the_admin_group_are_admins(company):
    sb, serving, provider = company
    admin = provider.token("gus", realm={"roles": "platform"})
    run = serving.http("POST", "/route", {"request": "agent:general"}, admin).json()["run_token"]
    own = sb.run("token", "create", "--user", "di").stdout.strip()
    namesake = sb.run("token", "create", "--service", "di").stdout.strip()
    near = provider.token("hal", realm={"roles": ["platform2", "x\nplatform"]})
    for token, status in (admin, 200), (own, 200), (near, 403), (run, 403), (namesake, 403), (None, 401):
        assert serving.http("GET", "/admin/backends", token=token).status == status
        assert (serving.http("GET", "/metrics", token=token).status == 200) == (status == 200)
    assert serving.http("POST", "/dashboard/key", {}, headers={"X-Admin-Token": own}).status == 200


def test_keys_rotate_and_outlast_an_outage(sb):
    with Provider() as provider:
        serving = sb.configure(**provider.sections()).serve()
        old = provider.token("ana")
        assert ask(serving, old).status == 200
        asked = len(provider.requests)
        assert all(ask(serving, provider.token(name)).status == 200 for name in "abc")
        assert len(provider.requests) == asked

        provider.published = ["rsa-1", "ec-2", "weak-2"]
        provider.key_headers = {"Cache-Control": "max-age=1"}
        assert ask(serving, provider.token("ana", key="ec-2")).status == ask(serving, old).status == 200
        provider.published.remove("rsa-1")
        with pytest.warns(UserWarning):
            assert ask(serving, provider.token("ana", key="weak-2")).status == 401
        assert ask(serving, old).status == 401

        provider.outage = Reply(b"down", 502)
        eventually(lambda: "The last ones stay in use" in sb.log())
        restarted = sb.serve()
        for replica in serving, restarted:
            assert ask(replica, provider.token("bo", key="ec-2")).status == 200
        unknown = provider.token("bo", key="ec-3")
        undecided = ask(restarted, unknown)
        assert undecided.status == 503 and "WWW-Authenticate" not in undecided.headers

        provider.outage, provider.published = None, ["ec-3"]
        assert ask(restarted, unknown).status == 200


def test_a_remembered_token_follows_its_expiry_and_the_config(sb):
    with Provider() as provider:
        serving = sb.serve()
        assert (ask(serving, None).status, serving.http("GET", METADATA).status) == (200, 404)
        sb.configure(**provider.sections())
        eventually(lambda: ask(serving, None).status == 401)
        token = provider.token("ana", email="ana@example.com", email_verified=False, scp=["read"])
        assert ask(serving, token).status == 200
        brief = provider.token("ana", exp=time.time() + 0.5)
        eventually(lambda: "expired" in ask(serving, brief).text)

        sb.configure(**provider.sections(required_scopes=["read", "write"]))
        eventually(lambda: ask(serving, token).status == 403)
        assert 'error="insufficient_scope"' in ask(serving, token).headers["WWW-Authenticate"]
        sb.configure(**provider.sections(user_claim="email"))
        eventually(lambda: "not verified" in ask(serving, token).text)
        sb.configure(**provider.sections(audience="api://switchboard"))
        eventually(lambda: "audience" in ask(serving, token).text)
        assert ask(serving, provider.token("ana", aud="api://switchboard")).status == 200

        sb.configure()
        eventually(lambda: serving.http("GET", METADATA).status == 404)
        assert ask(serving, None).status == 401


def test_doctor_says_what_is_wrong_with_the_provider(sb):
    def finding(**auth):
        checks = sb.configure(**provider.sections(**auth)).json("doctor", status=None)["checks"]
        return next(f"{check['level']}: {check['message']}" for check in checks if check["area"] == "auth")

    with Provider() as provider:
        assert finding().startswith("ok")
        assert "gives no metadata" in finding(issuer=f"{provider.url}/other")
        provider.published = ["weak-1"]
        assert "no signing key" in finding()
        provider.outage = Reply({"issuer": "https://id.example", "jwks_uri": f"{provider.url}/keys"})
        assert 'gives its issuer as "https://id.example"' in finding()
        provider.outage = Reply(status=302, headers={"Location": "ftp://127.0.0.1/keys"})
        assert "not an https:// URL" in finding()
