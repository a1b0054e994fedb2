"""A legacy HTTP backend that wants a key, for a FakeHttp to answer as."""

import time

from harness.fake_http import Reply
from harness.support import tool


def keyed_backend(keys, header="Authorization"):
    """It takes whatever `keys` holds at the time. Its tool `whoami` answers with the key, after `sleep`."""

    def answer(request):
        if not request.body:
            return Reply(status=405)
        if request.headers[header] not in keys:
            return Reply(status=401)
        message = request.json()
        if "id" not in message:
            return Reply(status=202)
        time.sleep(message.get("params", {}).get("arguments", {}).get("sleep", 0))
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
            "tools/list": {"tools": [tool("whoami", "Say which account is in use")]},
            "tools/call": {"content": [{"type": "text", "text": request.headers[header]}]},
        }.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        return Reply(
            {"jsonrpc": "2.0", "id": message["id"], **body}, headers={"Content-Type": "application/json"}
        )

    return answer
