"""What stands in front of remote backends: load balancers, compression and TLS proxies."""

import gzip
import itertools
import json
from http.cookies import SimpleCookie

from harness import tool
from harness.backends import succeed
from harness.fake_http import FakeHttp, Reply
from harness.oauth import answer_mcp
from harness.tls import secure

TOOLS = [tool("act", "Act")]


def answer(request, text="done"):
    return answer_mcp(request.json(), TOOLS, lambda _: text) if request.body else Reply(status=405)


def test_cookies_return_to_their_own_backend_and_user(sb):
    numbers = itertools.count()

    def balancer(request):
        (header,) = request.headers.get_all("Cookie")
        cookies = SimpleCookie(header)
        assert cookies["configured"].value == "yes"
        reply = answer(request, cookies["node"].value if "node" in cookies else "none")
        if "node" not in cookies:
            reply.headers = reply.headers | {"Set-Cookie": f"node={next(numbers)}; Path=/"}
        return reply

    tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo")]
    with FakeHttp(balancer) as server:
        entries = {
            name: {"url": f"{server.url}/{name}", "headers": {"Cookie": "configured=yes"}} for name in "ab"
        }
        serving = sb.configure(entries).serve()
        hosts = [serving.host(token).wait_indexed() for token in tokens]
        first, second = ([succeed(host, f"{name}.act") for host in hosts for name in "ab"] for _ in range(2))
    assert first == second and len(set(first) - {"none"}) == 4


def test_a_compressed_reply_is_unpacked(sb):
    def compress(request):
        assert "gzip" in request.headers["Accept-Encoding"]
        reply = answer(request)
        if reply.status == 200:
            reply.body = gzip.compress(json.dumps(reply.body).encode())
            reply.headers = reply.headers | {"Content-Encoding": "gzip"}
        return reply

    with FakeHttp(compress) as server:
        assert succeed(sb.configure({"it": {"url": server.url}}).stdio().wait_indexed(), "it.act") == "done"


def test_a_server_behind_a_tls_proxy_with_a_company_certificate(sb, tmp_path):
    def add_slash(request):
        if request.path == "/mcp":  # it does not know that it was reached by HTTPS
            return Reply(status=307, headers={"Location": f"{server.url}/mcp/"})
        return answer(request)

    with FakeHttp(add_slash) as server:
        sb.env["NODE_EXTRA_CA_CERTS"] = secure(server, tmp_path)
        host = sb.configure({"it": {"url": server.url.replace("http", "https") + "/mcp"}}).stdio()
        assert succeed(host.wait_indexed(), "it.act") == "done"
