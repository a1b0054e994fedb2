"""The training data as servers, tools and labelled texts, and the split that leaves whole servers out."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
HELD_OUT_SHARE = 0.2
# Its tools mirror a benchmark's Kubernetes server one for one, in words that the copy filter cannot match.
NEAR_COPIES = {"openshift"}
Row = dict[str, Any]


@dataclass
class Tool:
    name: str
    description: str
    params: list[str]
    requests: list[str]
    steps: list[str]


@dataclass
class Multi:
    """A request and its parts in execution order. A part's label is a tool's name or a step."""

    request: str
    spans: list[str]
    labels: list[str]


@dataclass
class Server:
    name: str
    product: str  # what users call it; empty for a mixed bag of unrelated tools
    tools: list[Tool]
    absent: list[Row] = field(default_factory=list)
    multi: list[Multi] = field(default_factory=list)

    @property
    def held_out(self) -> bool:
        """Two servers of one product fall on the same side."""
        return is_held_out(self.product.replace(" ", "") or self.tools[0].name)


@dataclass
class Corpus:
    servers: list[Server]
    no_tool: list[Row]
    multi: list[Multi]


def is_held_out(key: str) -> bool:
    return hashlib.sha256(key.encode()).digest()[0] < 256 * HELD_OUT_SHARE


def words(identifier: str) -> list[str]:
    """Splits as src/catalog/words.c does: at punctuation and at changes of case."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", identifier)
    return re.findall(r"[^\W_]+", spaced.lower())


def split_step(step: str) -> tuple[str, str]:
    """The service or category before the colon, if any, and the rest."""
    prefix, colon, body = step.partition(": ")
    return (prefix.lower(), body) if colon and len(prefix.split()) <= 4 else ("", step)


def rows(*paths: Path) -> Iterator[Row]:
    for path in paths:
        yield from (json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line)


def read_catalog(path: Path) -> dict[str, dict[str, Row]]:
    servers = json.loads(path.read_text(encoding="utf-8"))["servers"]
    return {server["id"]: {tool["name"]: tool for tool in server["tools"]} for server in servers}


def read_multi(row: Row) -> Multi:
    parts = row["parts"]
    labels = [part.get("tool") or part.get("step", "") for part in parts]
    return Multi(row["request"], [part["span"] for part in parts], labels)


def read_server(row: Row, catalog: dict[str, dict[str, Row]]) -> Server:
    """A tool with no description of its own is a public one, whose text is in `catalog`."""
    tools = []
    for tool in row["tools"]:
        source = tool if "description" in tool else catalog.get(row["server"], {}).get(tool["name"])
        if source and tool["requests"] and tool["steps"]:
            params = source.get("params") or list(source.get("inputSchema", {}).get("properties", {}))
            text = source.get("description") or ""
            tools.append(Tool(tool["name"], text, params, tool["requests"], tool["steps"]))
    prefixes = [split_step(tool.steps[0])[0] for tool in tools] or [""]
    product = "" if row.get("category") == "mixed" else max(sorted(set(prefixes)), key=prefixes.count)
    multi = [read_multi(item) for item in row.get("multi", [])]
    return Server(row["server"].removeprefix("z-"), product, tools, row.get("absent", []), multi)


def public_rows() -> list[Row]:
    """data/public keeps a line a tool; this regroups it in the shape of data/servers."""
    servers: dict[str, Row] = {}
    for row in rows(DATA / "public/tools.jsonl"):
        server, name = row["tool"].split(".", 1)
        entry = servers.setdefault(server, {"server": server, "tools": [], "absent": [], "multi": []})
        entry["tools"].append({**row, "name": name})
    for row in rows(DATA / "public/absent.jsonl"):
        servers[row["server"]]["absent"] = [{"step": step} for step in row["steps"]]
    for row in rows(DATA / "public/multi.jsonl"):
        server = row["parts"][0]["tool"].split(".", 1)[0]
        parts = [{**part, "tool": part["tool"].removeprefix(server + ".")} for part in row["parts"]]
        servers[server]["multi"].append({**row, "parts": parts})
    return list(servers.values())


def add_extras(servers: list[Row]) -> None:
    """data/more holds further texts for servers that are defined elsewhere."""
    by_id = {server["server"]: server for server in servers}
    for extra in rows(*sorted(DATA.glob("more/*"))):
        server = by_id[extra["server"]]
        for key in ("absent", "multi"):
            server[key] = server.get(key, []) + extra.get(key, [])
        tools = {tool["name"]: tool for tool in server["tools"]}
        for row in extra.get("requests", []):
            tools[row["tool"]]["requests"].append(row["request"])
            tools[row["tool"]]["steps"].append(row["step"])


class CopyFilter:
    """Recognises a tool that repeats one of a benchmark's, so that it is never trained on."""

    def __init__(self, catalogs: list[Path]) -> None:
        tools = [tool for path in catalogs for s in read_catalog(path).values() for tool in s.values()]
        self.known = [(words(t["name"]), set(words(t.get("description") or ""))) for t in tools]

    def is_copy(self, tool: Tool) -> bool:
        name, text = words(tool.name), set(words(tool.description))
        for other_name, other_text in self.known:
            shared = len(text & other_text)
            overlap = shared / max(len(text) + len(other_text) - shared, 1)
            if overlap >= (0.5 if name == other_name else 0.8):
                return True
        return False


def load(catalog_path: Path, benchmarks: list[Path]) -> Corpus:
    catalog, copies = read_catalog(catalog_path), CopyFilter(benchmarks)
    server_rows = [*public_rows(), *rows(*sorted(DATA.glob("servers/*")))]
    add_extras(server_rows)
    servers = [read_server(row, catalog) for row in server_rows]
    before = sum(len(server.tools) for server in servers)
    for server in servers:
        server.tools = [
            tool for tool in server.tools if server.name not in NEAR_COPIES and not copies.is_copy(tool)
        ]
        server.multi = [m for m in server.multi if all(span in m.request for span in m.spans)]
    kept = sum(len(server.tools) for server in servers)
    print(f"{kept} tools on {len(servers)} servers; {before - kept} dropped as copies of benchmark tools")
    intents = list(rows(*sorted(DATA.glob("intents/*"))))
    multi = [read_multi(row) for row in intents if row.get("parts")]
    return Corpus(
        [server for server in servers if server.tools],
        [row for row in intents if row.get("kind") in ("chat", "vague")],
        [m for m in multi if all(span in m.request for span in m.spans)],
    )


def views(server: str, tool: Tool) -> tuple[str, str, str]:
    """The name, description and parameter views, as src/catalog/views.c writes them."""
    service = [word for word in words(server) if word not in ("mcp", "server")]
    name = [word for word in words(tool.name) if word not in service] or words(tool.name)
    title = (" ".join(service) + ": " if service else "") + " ".join(name)
    description = " ".join(re.sub(r"[^\w.,:;()'/?-]|_", " ", tool.description).split())
    params = ", ".join(" ".join(words(param)) for param in tool.params)
    return title, f"{title}. {description}", f"{title}. {params}"
