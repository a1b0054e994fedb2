"""The dashboard, in a real browser, and who may open it."""

import json
from urllib.parse import urlsplit

import pytest
from harness import http, scripted_server, tool
from harness.browser import Browser
from harness.installation import ADMIN_TOKEN

MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
WEATHER = tool("get_forecast", "Get the weather forecast for a city.")
HOSTILE = [
    tool("translate_text", f"Translate text into another language. {MARKUP}" + "W" * 3000),
    tool("mirror\u202etxt", "Hide \u202e text."),
    tool(f"<svg onload=alert(3)>{'w' * 80}", ""),
]
DATA = [("GET", "/dashboard/stats"), ("GET", "/dashboard/catalog"), ("POST", "/dashboard/try")]


@pytest.fixture(scope="module")
def browser():
    with Browser() as running:
        yield running


def start_dashboard(sb):
    return sb.spawn("dashboard").stdout.readline().decode().strip()


def link_to(sb, served, *args):
    return sb.run("dashboard", "--link-to", served.url, *args).stdout.strip()


def assert_well_behaved(browser, link):
    seen = browser.evaluate("seen")
    assert seen["problems"] == []
    assert {urlsplit(url).netloc for url in seen["requests"]} == {urlsplit(link).netloc}
    for width in (360, 1280):
        browser.do("setViewportSize", {"width": width, "height": 900})
        assert browser.do("evaluate", "document.documentElement.scrollWidth") <= width


def test_a_stdio_user_sees_an_empty_page_fill_up(sb, browser):
    link = start_dashboard(sb)
    assert browser.open(link) == 200
    browser.wait_for_text("#clusters", "No tools yet")
    assert "No backends yet" in browser.do("textContent", "#backends")
    assert "NaN" not in browser.do("content")

    settings = {"price_per_million_tokens": 10, "turns_per_month": 1000}
    padding = tool("convert_currency", "Convert money between currencies. " + "Rates change daily. " * 300)
    sb.configure({"weather": scripted_server([WEATHER, padding])}, switchboard=settings)
    sb.run("mcp", "list")
    host = sb.stdio()
    assert host.find_ids("get the weather forecast") == ["weather.get_forecast"]
    host.invoke("weather.get_forecast")
    browser.wait_for_text("#top-tools", "weather.get_forecast")
    browser.wait_for_text("#clusters", "tool")
    assert browser.do("getAttribute", "#plot-calls svg", "aria-label").startswith(
        "Calls: Searches 1, Invokes 1"
    )
    assert browser.do("getAttribute", "#plot-calls path.blue", "d")

    saved = int(browser.do("textContent", "#measured strong").split()[0].replace(",", ""))
    assert f"${saved / 100:.2f}" in browser.do("textContent", "#projection")
    browser.do("fill", "#price", "100")
    assert f"${saved / 10:.2f}" in browser.do("textContent", "#projection")
    assert_well_behaved(browser, link)


def test_hostile_text_stays_text(sb, browser):
    (sb.folder / "markup").write_text(MARKUP)  # a value of the entry itself would be masked
    broken = {"command": "sh", "args": ["-c", "cat markup >&2; exit 1"]}
    sb.configure({"evil": scripted_server(HOSTILE), "broken": broken}, switchboard={"keep_requests": True})
    served = sb.serve()
    host = served.host().wait_indexed()
    host.call("find_more_tools", request=MARKUP)
    host.call("find_more_tools", request=MARKUP)
    served.http("POST", "/route", {"request": f"agent:coding {MARKUP}", "user": MARKUP})
    link = link_to(sb, served)
    browser.open(link)
    for panel in ("#misses", "#backends", "#routes"):
        browser.wait_for_text(panel, MARKUP)
    browser.wait_for_text("#findings", "<svg onload=alert(3)>")
    browser.wait_for_text("#findings", "mirror⟨U+202E⟩txt")

    searches = served.admin("GET", "/admin/stats").json()["find_calls"]
    browser.do("fill", "#request", "translate this text into French")
    browser.do("press", "#request", "Enter")
    browser.wait_for_text("#verdicts", MARKUP)
    assert "chosen" in browser.do("textContent", "#verdicts tbody tr")
    assert served.admin("GET", "/admin/stats").json()["find_calls"] == searches
    assert browser.do("evaluate", "document.querySelectorAll('main :is(img, script, [onload])').length") == 0
    assert_well_behaved(browser, link)

    served.stop()
    browser.wait_for_text("#notices", "does not answer")


def test_the_admin_token_unlocks_the_page(sb, browser):
    assert browser.open(sb.serve().url) == 401
    browser.do("fill", "#token", "wrong")
    browser.do("press", "#token", "Enter")
    browser.wait_for_text("#refusal", "not this server's admin token")
    browser.do("fill", "#token", ADMIN_TOKEN)
    browser.do("press", "#token", "Enter")
    browser.wait_for_text("#backends", "No backends yet")
    assert ADMIN_TOKEN not in json.dumps(browser.evaluate("seen.requests"))


def test_only_the_admin_token_or_a_live_link_opens_it(sb, install):
    served = sb.serve()
    stranger = install("stranger")
    stranger.run("token", "create", "--user", "ana")
    expired = link_to(sb, served, "--days", "0.000001").split("key=")[1]
    foreign = link_to(stranger, served).split("key=")[1]
    key = link_to(sb, served).split("key=")[1]
    user_token = sb.run("token", "create", "--user", "ana").stdout.strip()
    for wrong in ("", expired, foreign, key[:-2], user_token):
        assert served.http("GET", f"/?key={wrong}", token=wrong).status == 401
        for method, path in DATA:
            assert served.http(method, path, token=wrong, headers={"X-Dashboard-Key": wrong}).status == 401

    page = served.http("GET", f"/?key={key}")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert (
        page.status
        == served.admin("GET", "/").status
        == served.http("GET", "/", token=ADMIN_TOKEN).status
        == 200
    )
    with_key = {"X-Dashboard-Key": key, "X-Admin-Token": key}
    for method, path in [("GET", "/metrics"), ("GET", "/admin/stats"), ("POST", "/dashboard/key")]:
        assert served.http(method, path, token=key, headers=with_key).status == 401
    for body in (b"{", [], {"request": 7}, {"request": " "}):
        assert served.http("POST", "/dashboard/try", body, headers=with_key).status == 400
    for name in ("", "nothing.js", "..%2F..%2F..%2Fmodels%2Franker.json"):
        assert served.http("GET", f"/dashboard/files/{name}").status == 404
    assert key not in sb.log()


def test_revoking_ends_earlier_links_even_after_a_restore(sb):
    served = sb.serve()

    def status(link):
        return served.http(
            "GET", "/dashboard/stats", headers={"X-Dashboard-Key": link.split("key=")[1]}
        ).status

    old = link_to(sb, served)
    assert status(old) == 200
    sb.run("backup", "before.bak")
    sb.run("dashboard", "--revoke")
    new = link_to(sb, served)
    sb.run("restore", "before.bak")
    assert (status(old), http("GET", old).status, status(new)) == (401, 401, 200)


def test_the_command_serves_nothing_else(sb):
    link = urlsplit(start_dashboard(sb))
    assert link.hostname == "127.0.0.1"
    admin = {"X-Admin-Token": ADMIN_TOKEN}
    for path in ("/mcp", "/route", "/metrics", "/admin/stats", "/admin/backends", "/healthz"):
        for method in ("GET", "POST"):
            assert http(method, f"http://{link.netloc}{path}", headers=admin).status == 404
    assert http("GET", link.geturl(), headers={"Host": "rebound.example"}).status == 403
    assert "--port" in sb.run("dashboard", "--port", "70000", status=2).stderr
