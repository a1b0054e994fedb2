"""Providers whose metadata bends the rules, other hosts' settings for them, and several accounts."""

from urllib.parse import parse_qsl

from harness import eventually, free_port
from harness.backends import fail, succeed, works
from harness.fake_http import Reply
from harness.oauth import Protected, fields_of, follow, link_in

RESOURCE_DOCUMENT = "/.well-known/oauth-protected-resource/mcp"
SERVER_DOCUMENT = "/.well-known/oauth-authorization-server"
CLIENT = {"clientId": "ours", "clientSecret": "hunter2-hunter2"}


def name_issuer(lake, *issuers):
    document = {"resource": lake.entry["url"], "authorization_servers": issuers, "scopes_supported": ["read"]}
    lake.overrides[RESOURCE_DOCUMENT] = Reply(document)


def login(sb, lake, name="lake", **oauth):
    """Gives what the provider was asked."""
    if oauth:
        sb.configure({name: lake.entry | {"oauth": oauth}})
    sb.run("mcp", "login", name)
    return fields_of([request.path for request in lake.requests if "/authorize" in request.path][-1])


def complaint(sb):
    return sb.run("mcp", "login", "lake", status=1).stderr


def test_a_provider_like_google(sb, lake):
    name_issuer(lake, lake.url + "/")
    lake.metadata = {"scopes_supported": ["openid", "email"]}
    asked = login(sb, lake)
    assert (asked["access_type"], asked["prompt"]) == ("offline", "consent")


def test_a_provider_like_entra(sb, lake):
    metadata = lake.describe_server(None).body | {"scopes_supported": ["openid", "offline_access"]}
    del metadata["code_challenge_methods_supported"]
    lake.overrides[SERVER_DOCUMENT] = Reply(metadata)
    asked = login(sb, lake)
    assert (asked["scope"], asked["prompt"]) == ("read offline_access", "consent")
    assert asked["code_challenge_method"] == "S256"


def test_the_returned_issuer_must_be_spelled_as_in_the_metadata(sb, lake):
    lake.metadata = {"issuer": lake.url + "/"}  # forgiven, but the browser brings it back with no slash
    assert "`iss`" in complaint(sb)


def test_another_issuer_is_refused_unless_its_metadata_is_configured(sb, lake):
    name_issuer(lake, lake.url + "/tenant")
    lake.overrides[SERVER_DOCUMENT + "/tenant"] = lake.describe_server(None)
    assert "authServerMetadataUrl" in complaint(sb)
    assert "prompt" not in login(sb, lake, authServerMetadataUrl=lake.url + SERVER_DOCUMENT)


def test_configured_endpoints_and_redirect_need_no_metadata(sb, lake):
    lake.overrides |= {RESOURCE_DOCUMENT: Reply(status=404), SERVER_DOCUMENT: Reply(status=500)}
    redirect = f"http://127.0.0.1:{free_port()}/oauth/callback"
    endpoints = {"authorizationUrl": f"{lake.url}/authorize", "tokenUrl": f"{lake.url}/token"}
    asked = login(sb, lake, redirectUri=redirect, audiences=["a", "b"], **endpoints, **CLIENT)
    assert (asked["redirect_uri"], asked["audience"]) == (redirect, "a b")
    (form,) = (
        dict(parse_qsl(request.body.decode())) for request in lake.requests if request.path == "/token"
    )
    assert form["client_secret"] == CLIENT["clientSecret"]
    assert "ana" in sb.run("invoke", "lake.whoami").stdout


def test_a_configured_client_is_never_shown_to_another_issuer(sb, lake):
    lake.metadata = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    login(sb, lake, **CLIENT)
    sb.run("mcp", "logout", "lake")
    with Protected() as other:
        name_issuer(lake, other.url)
        assert f"belongs to {lake.url}" in complaint(sb)
        name_issuer(lake, other.url, lake.url)
        login(sb, lake)
        assert not other.requests


def test_oauth_may_be_switched_off(sb, lake):
    sb.configure({"lake": lake.entry | {"oauth": False}})
    assert '"oauth": false' in complaint(sb)


def accounts(sb, *names):
    host = sb.stdio().wait_indexed()
    found = [succeed(host, f"{name}.whoami") if works(host, f"{name}.whoami") else None for name in names]
    host.close()
    return found


def test_two_entries_for_one_url_hold_two_accounts(sb, lake):
    login(sb, lake)
    sb.configure({"renamed": lake.entry})
    assert accounts(sb, "renamed") == ["ana"]
    sb.configure({"home": lake.entry, "lake": lake.entry})
    assert accounts(sb, "lake", "home") == ["ana", None]

    lake.account = "bo"
    login(sb, lake, "home")
    lake.access.clear()  # each is refreshed on its own
    assert accounts(sb, "lake", "home") == ["ana", "bo"]
    sb.run("mcp", "logout", "home")
    sb.configure({"home": lake.entry, "lake": lake.entry | {"disabled": True}})
    assert accounts(sb, "home") == [None]


def test_an_entry_never_inherits_the_account_of_one_that_is_deleted(sb, lake):
    login(sb, lake)
    host = sb.configure({"home": lake.entry, "lake": lake.entry}).stdio().wait_indexed()
    sb.configure({"home": lake.entry})
    eventually(lambda: not works(host, "lake.whoami"))
    assert not works(host, "home.whoami") and accounts(sb, "home") == [None]
    lake.account = "bo"
    login(sb, lake, "home")
    sb.configure({"home": lake.entry, "lake": lake.entry})
    assert accounts(sb, "lake", "home") == ["ana", "bo"]


def test_two_projects_entries_for_one_url_hold_two_accounts(sb, lake, install):
    login(sb, lake)
    other = install("other").configure({"home": lake.entry})
    other.state_dir, other.env = sb.state_dir, sb.env
    lake.account = "bo"
    login(other, lake, "home")
    assert accounts(sb, "lake") + accounts(other, "home") == ["ana", "bo"]
    other.run("mcp", "logout", "home")
    assert accounts(sb, "lake") + accounts(other, "home") == ["ana", None]


def test_a_sign_in_that_two_entries_shared_survives_until_one_signs_in_anew(sb, lake):
    login(sb, lake)
    sb.query("DELETE FROM credentials WHERE kind LIKE '%:%'")  # as store format 1 had it
    sb.configure({"home": lake.entry, "work": lake.entry})
    assert accounts(sb, "work", "home") == ["ana", "ana"]
    lake.account = "bo"
    login(sb, lake, "home")
    assert accounts(sb, "work", "home") == ["ana", "bo"]
    sb.run("mcp", "logout", "home")
    assert accounts(sb, "work", "home") == ["ana", None]


def test_each_entry_has_its_own_link(sb, lake):
    token = sb.run("token", "create", "--user", "ana").stdout.strip()
    ana = sb.configure({"home": lake.entry, "work": lake.entry}).serve().host(token).wait_indexed()
    for lake.account in "work", "home":  # noqa: B020
        assert f"Signed in to {lake.account}" in follow(link_in(fail(ana, f"{lake.account}.whoami")))[1]
        eventually(lambda: works(ana, f"{lake.account}.whoami"))
    assert [succeed(ana, f"{name}.whoami") for name in ("work", "home")] == ["work", "home"]


def test_a_tools_error_does_not_show_users_the_operators_token(sb, lake):
    login(sb.configure({"lake": lake.entry | {"shared": True}}), lake)
    bo = sb.stdio("--user", "bo").wait_indexed()
    assert fail(bo, "lake.whoami", complain=True) == "upstream refused ***"
