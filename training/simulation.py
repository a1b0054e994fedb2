"""Catalogs and labelled cases made from the servers that the encoder never saw, for fitting the ranker."""

import random
from dataclasses import dataclass, field

import torch
from batches import JOINS, TWIN_COSINE, draw_step, mentions, tool_meanings
from corpus import Corpus, Row, Server, split_step
from encoder import Encoder

PRODUCTS_A_CATALOG, BAGS_A_CATALOG = 16, 5


@dataclass
class Case:
    kind: str
    source: str  # validation keeps all the cases of one source on one side
    request: str
    steps: list[str] | None
    golds: list[str]  # the tool for each step or span, or ""; empty if nothing serves any
    spans: list[str] = field(default_factory=list)
    unsure: set[str] = field(default_factory=set)  # tools that might serve it too, and so teach nothing


@dataclass
class Simulation:
    catalog: Row
    cases: list[Case]


def catalog_row(servers: list[Server], ids: list[str]) -> Row:
    tools: dict[str, list[Row]] = {}
    for server, name in zip(servers, ids, strict=True):
        for tool in server.tools:
            schema = {"type": "object", "properties": {param: {} for param in tool.params}}
            row = {"name": tool.name, "description": tool.description, "inputSchema": schema}
            tools.setdefault(name, []).append(row)
    return {"servers": [{"id": name, "tools": rows} for name, rows in tools.items()]}


def server_ids(rng: random.Random, servers: list[Server]) -> list[str]:
    """Bags of unrelated tools are pooled in one server, and now and then a product's id says nothing."""
    names = ["-".join(server.name.replace(".", " ").split()) for server in servers]
    return [
        "tools" if not server.product else f"s{at}" if rng.random() < 0.04 or name in names[:at] else name
        for at, (server, name) in enumerate(zip(servers, names, strict=True))
    ]


def served_cases(rng: random.Random, server: Server, name: str, twins: dict[str, set[str]]) -> list[Case]:
    cases = []

    def add(kind: str, request: str, steps: list[str] | None, tools: list[str], spans: list[str]) -> None:
        golds = [f"{name}.{tool}" for tool in tools]
        named = mentions(" ".join([request, *(steps or [])]), server.product)
        unsure = set() if named else {twin for gold in golds for twin in twins[gold]}
        cases.append(Case(kind, server.name + server.tools[0].name, request, steps, golds, spans, unsure))

    for tool in server.tools:
        for request in tool.requests[:5]:
            add("bare", request, None, [tool.name], [])
        for request in rng.choices(tool.requests, k=3):
            add("step", request, [draw_step(rng, server, tool)], [tool.name], [])
        # Steps past the third were each written from one request, in words that avoid the tool's.
        for request, step in zip(reversed(tool.requests), reversed(tool.steps[3:]), strict=False):
            add("step reworded", request, [step], [tool.name], [])
    by_name = {tool.name: tool for tool in server.tools}
    for multi in server.multi:
        if all(label in by_name for label in multi.labels):
            steps = [draw_step(rng, server, by_name[label]) for label in multi.labels]
            add("bare multi", multi.request, None, multi.labels, multi.spans)
            add("step multi", multi.request, steps, multi.labels, [])
    return cases


def absent_cases(server: Server, products: set[str], elsewhere: set[str]) -> list[Case]:
    """Another server may happen to do what this one lacks, unless a product is named."""
    cases, source = [], server.name + server.tools[0].name
    for row in server.absent:
        prefix = split_step(row["step"])[0]
        if prefix != server.product and prefix in products:
            continue
        named = prefix == server.product or row.get("kind") == "no-service"
        unsure = set() if server.product and named else elsewhere
        request = row.get("request", split_step(row["step"])[1])
        cases.append(Case("step absent", source, request, [row["step"]], [], unsure=unsure))
        if "request" in row:
            unsure = unsure if mentions(request, prefix) else elsewhere
            cases.append(Case("bare absent", source, request, None, [], unsure=unsure))
    return cases


def half_served_cases(rng: random.Random, served: list[Case], absent: list[Case]) -> list[Case]:
    """Two actions of which one is missing, so that being one of several does not vouch for a step."""
    cases = []
    for missing in rng.sample(absent, len(absent) // 3):
        other = rng.choice([case for case in served if case.kind == missing.kind.split()[0]])
        request = other.request.rstrip(".?!") + rng.choice(JOINS) + missing.request
        steps = [*other.steps, *missing.steps] if other.steps and missing.steps else None
        spans = [] if steps else [other.request, missing.request]
        unsure = other.unsure | missing.unsure
        cases.append(Case(missing.kind, missing.source, request, steps, [*other.golds, ""], spans, unsure))
    return cases


def stranger_cases(rng: random.Random, strangers: list[Server]) -> list[Case]:
    """Requests that name a product which is not connected."""
    cases = []
    for server in strangers:
        tool = rng.choice(server.tools)
        source = server.name + server.tools[0].name
        for request in [text for text in tool.requests if mentions(text, server.product)][:1]:
            cases.append(Case("bare stranger", source, request, None, []))
            cases.append(Case("step stranger", source, request, [tool.steps[0]], []))
    return cases


def no_tool_cases(rng: random.Random, rows: list[Row]) -> list[Case]:
    cases = []
    for row in rng.sample(rows, min(len(rows), 100)):
        cases.append(Case(f"bare {row['kind']}", row["request"], row["request"], None, []))
        if row.get("step"):
            cases.append(Case("step chat", row["request"], row["request"], [row["step"]], []))
    return cases


def simulate(rng: random.Random, encoder: Encoder, corpus: Corpus, servers: list[Server]) -> Simulation:
    names = server_ids(rng, servers)
    owners = [at for at, server in enumerate(servers) for _ in server.tools]
    ids = [
        f"{name}.{tool.name}" for server, name in zip(servers, names, strict=True) for tool in server.tools
    ]
    meanings = torch.cat(tool_meanings(encoder, servers))
    twins: dict[str, set[str]] = {tool: set() for tool in ids}
    for a, b in (meanings @ meanings.T > TWIN_COSINE).nonzero().tolist():
        if owners[a] != owners[b]:
            twins[ids[a]].add(ids[b])
    products = {server.product for server in servers}
    cases = no_tool_cases(rng, corpus.no_tool)
    for at, (server, name) in enumerate(zip(servers, names, strict=True)):
        served = served_cases(rng, server, name, twins)
        absent = absent_cases(
            server, products, {t for t, owner in zip(ids, owners, strict=True) if owner != at}
        )
        cases += served + absent + half_served_cases(rng, served, absent)
    if any(products):
        cases += stranger_cases(rng, [s for s in corpus.servers if s.product and s.product not in products])
    return Simulation(catalog_row(servers, names), cases)


def simulations(corpus: Corpus, seed: int) -> list[Simulation]:
    rng, encoder = random.Random(seed), Encoder()
    shuffled = rng.sample(corpus.servers, len(corpus.servers))
    groups = []
    for is_product, size in ((True, PRODUCTS_A_CATALOG), (False, BAGS_A_CATALOG)):
        servers = [server for server in shuffled if bool(server.product) == is_product]
        count = -(-len(servers) // size)
        groups += [servers[at::count] for at in range(count)]
    return [simulate(rng, encoder, corpus, group) for group in groups]
