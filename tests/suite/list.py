"""Writes the held-out suite's catalog: installs its pinned servers in a scratch folder, and lists them.

No install script runs, no server can open a socket, and no tool is called.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
URL, KEY = "http://127.0.0.1", "unused"
HANG_SECONDS = "60"

# The id that a person might give it: its script, and the settings without which it does not start.
SERVERS: dict[str, tuple[str, dict[str, str]]] = {
    "jobs": ("@adamhancock/bullmq-mcp/dist/index.js", {}),
    "hosting": ("@ahdev/dokploy-mcp/build/index.js", {"DOKPLOY_URL": URL, "DOKPLOY_API_KEY": KEY}),
    "money": ("@akutishevsky/lunchmoney-mcp/build/index.js", {"LUNCHMONEY_API_TOKEN": KEY}),
    "paperless": (
        "@baruchiro/paperless-mcp/build/index.js",
        {"PAPERLESS_URL": URL, "PAPERLESS_API_KEY": KEY},
    ),
    "reading": ("@karakeep/mcp/dist/index.js", {"KARAKEEP_API_ADDR": URL, "KARAKEEP_API_KEY": KEY}),
    "cams": (
        "@owine/unifi-protect-mcp/dist/index.js",
        {"UNIFI_PROTECT_HOST": "127.0.0.1", "UNIFI_PROTECT_API_KEY": KEY, "UNIFI_PROTECT_READ_ONLY": "false"},
    ),
    "lsp": ("cclsp/dist/index.js", {"CCLSP_CONFIG_PATH": "cclsp.json"}),
    "sim": ("ios-simulator-mcp/build/index.js", {}),
    "omnifocus": ("omnifocus-mcp/dist/server.js", {}),
}


def ask(server: subprocess.Popen[str], method: str, params: dict[str, Any]) -> dict[str, Any]:
    assert server.stdin and server.stdout
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        file=server.stdin,
        flush=True,
    )
    for line in server.stdout:
        if line.startswith("{") and (message := json.loads(line)).get("id") == method:
            return message["result"]
    raise SystemExit(f"{server.args!r} ended without answering {method}")


def list_server(name: str, folder: Path) -> dict[str, Any]:
    script, settings = SERVERS[name]
    command = [
        "timeout",
        HANG_SECONDS,
        "node",
        "--require",
        str(HERE / "offline.cjs"),
        f"node_modules/{script}",
    ]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **settings}
    with subprocess.Popen(
        command,
        cwd=folder,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    ) as server:
        client = {"name": "suite", "version": "1"}
        greeting = ask(
            server, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=server.stdin)
        tools = ask(server, "tools/list", {})["tools"]
        server.terminate()
    said: dict[str, Any] = {key: greeting[key] for key in ("serverInfo", "instructions") if key in greeting}
    return {"id": name, **said, "tools": tools}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="the file to write")
    catalog = parser.parse_args().catalog
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in "package.json", "package-lock.json":
            shutil.copy(HERE / name, folder)
        subprocess.run(
            ["npm", "ci", "--silent", "--ignore-scripts", "--omit=optional"], cwd=folder, check=True
        )
        (folder / "cclsp.json").write_text('{"servers": []}')
        servers = [list_server(name, folder) for name in SERVERS]
    catalog.write_text(json.dumps({"servers": servers}), encoding="utf-8")


if __name__ == "__main__":
    main()
