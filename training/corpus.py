"""The training data as servers, tools and labelled texts."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
UNLABELLED_SETS = ["open-connector", "corsair", "aci", "annotated-servers"]
SPOKEN_SETS = ["clinc150", "hwu64"]  # requests by people
RUN_LENGTH, SHORTEST_RUN, MAX_RUNS = 12, 6, 3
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
    schema: Row | None = None  # of a real tool

    @property
    def definition(self) -> Row:
        schema = self.schema or {"type": "object", "properties": {param: {} for param in self.params}}
        return {"name": self.name, "description": self.description, "inputSchema": schema}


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
    def category(self) -> str:
        """What its steps call it when they do not name the product."""
        prefixes = [split_step(step)[0] for tool in self.tools for step in tool.steps[1:2]]
        return max(sorted(set(prefixes) - {self.product}), key=prefixes.count, default="")


@dataclass
class Corpus:
    servers: list[Server]
    listed: list[Server]
    unlabelled: list[Server]
    no_tool: list[Row]
    multi: list[Multi]


def words(identifier: str) -> list[str]:
    """Splits at punctuation and at changes of case."""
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
        self.users: dict[str, list[int]] = defaultdict(list)
        for at, (_, text) in enumerate(self.known):
            for word in text:
                self.users[word].append(at)

    def is_copy(self, tool: Tool) -> bool:
        name, text = words(tool.name), set(words(tool.description))
        return any(
            shared / (len(text) + len(self.known[at][1]) - shared)
            >= (0.5 if name == self.known[at][0] else 0.8)
            for at, shared in Counter(chain.from_iterable(self.users[word] for word in text)).items()
            if 2 * shared >= len(text)
        )


def public_servers(folder: Path) -> dict[str, list[Tool]]:
    """The tools of one public data set, by server, each with the requests that it alone serves."""
    requests = defaultdict(list)
    for row in rows(*folder.glob("requests.jsonl")):
        if len(row["tools"]) == 1:
            requests[row["tools"][0]].append(row["request"])
    servers = defaultdict(list)
    for row in rows(folder / "tools.jsonl"):
        schema, own = row["inputSchema"], requests[f"{row['server']}.{row['name']}"]
        params = list(schema.get("properties") or {})
        servers[row["server"]].append(Tool(row["name"], row["description"] or "", params, own, [], schema))
    return servers


def unlabelled_servers(public: Path) -> list[Server]:
    """Real products' tools, whose steps are made by program. A large server gives a few runs of neighbours,
    since those share their objects and so are the hardest to tell apart."""
    servers = []
    for source in UNLABELLED_SETS:
        for name, tools in public_servers(public / source).items():
            product = " ".join(words(name.removeprefix("klavis-")))
            runs = [tools[at : at + RUN_LENGTH] for at in range(0, len(tools), RUN_LENGTH)]
            servers += [Server(name, product, run) for run in runs[:MAX_RUNS] if len(run) >= SHORTEST_RUN]
    return servers


def written_for_real(public: Path, folder: str) -> list[tuple[Row, list[Tool]]]:
    """Each line of a folder of data/, with the tools of the public server that it was written for."""
    written = list(rows(*sorted(DATA.glob(f"{folder}/*.jsonl"))))
    sets = {source: public_servers(public / source) for source in {row["source"] for row in written}}
    return [(row, sets[row["source"]][row["server"]]) for row in written]


def listed_servers(public: Path) -> list[Server]:
    """Real servers' own definitions, with the texts that data/listed has for them."""
    servers = []
    for row, definitions in written_for_real(public, "listed"):
        product, real = row["product"].lower(), {t.name: t for t in definitions}
        prefixes = [product, row["category"].lower()]
        tools = [
            replace(real[t["name"]], requests=t["requests"], steps=[f"{p}: {t['step']}" for p in prefixes])
            for t in row["tools"]
        ]
        absent = [
            {**case, "step": f"{product}: {case['step']}", "kind": "no-action"} for case in row["absent"]
        ]
        servers.append(Server(product, product, tools, absent))
    return servers


def product_words(corpus: Corpus) -> list[str]:
    """The words of products' names. A rival that the judge's data names only once is left out, so that the
    judge meets unknown products too."""
    names = {server.product for server in corpus.servers + corpus.listed + corpus.unlabelled}
    names |= {split_step(row["step"])[0] for server in corpus.servers for row in server.absent}
    names |= {split_step(step)[0] for multi in corpus.multi for step in multi.labels}
    rivals = Counter(name.lower() for row in rows(*DATA.glob("real/*.jsonl")) for name in row["guess"])
    names |= {name for name, count in rivals.items() if count > 1}
    return sorted({word for name in names for word in [*words(name), "".join(words(name))] if word})


def load(public: Path, catalog_path: Path, benchmarks: list[Path]) -> Corpus:
    """All that the encoder learns from."""
    catalog, copies = read_catalog(catalog_path), CopyFilter(benchmarks)
    server_rows = [*public_rows(), *rows(*sorted(DATA.glob("servers/*")))]
    add_extras(server_rows)
    servers = [read_server(row, catalog) for row in server_rows]
    listed = listed_servers(public)
    before = sum(len(server.tools) for server in servers + listed)
    for server in servers + listed:
        server.tools = [
            tool for tool in server.tools if server.name not in NEAR_COPIES and not copies.is_copy(tool)
        ]
        server.multi = [m for m in server.multi if all(span in m.request for span in m.spans)]
    kept = sum(len(server.tools) for server in servers + listed)
    print(f"{kept} tools on {len(servers + listed)} servers; {before - kept} dropped as copies of suites'")
    for source in SPOKEN_SETS:
        servers += [Server(name, "", tools) for name, tools in public_servers(public / source).items()]
    intents = list(rows(*sorted(DATA.glob("intents/*"))))
    multi = [read_multi(row) for row in intents if row.get("parts")]
    return Corpus(
        [server for server in servers if server.tools],
        [server for server in listed if server.tools],
        unlabelled_servers(public),
        [row for row in intents if row.get("kind") in ("chat", "vague")],
        [m for m in multi if all(span in m.request for span in m.spans)],
    )
