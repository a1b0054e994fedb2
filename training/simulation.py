"""Catalogs of real servers that the encoder never saw, named and asked as untidily as users' own are."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import mess
import torch
from batches import JOINS, mentions
from corpus import DATA, CopyFilter, Row, Tool, rows, split_step, words, written_for_real
from texts import views

from encoder import Encoder

SERVERS_A_CATALOG, MAX_TOOLS, PASSES = 12, 45, 2
TWIN_COSINE = 0.55  # another server's tool this close to the right one, or to the step, may serve as well
MENTIONS = ["{request} in {name}", "{request} on {name}", "{name} {request}", "in {name}, {request}",
            "use {name}: {request}", "{request}, it's in {name}", "{request} via {name}"]  # fmt: skip

OWN_NAMES = [" {}", " '{}'", " in {}", " for {}", " named {}", " from the {} account", " in project {}"]


@dataclass
class Product:
    """A real server, and the cases that were written for it."""

    name: str
    package: str
    rivals: list[str]  # products that a host might guess at in its place
    nicknames: list[str]
    tools: list[Tool]
    cases: list[Row]


@dataclass
class Case:
    kind: str
    source: str  # validation keeps all the cases of one product on one side
    request: str
    steps: list[str]
    golds: list[str]  # the tool for each step or span; "" where nothing serves it
    spans: list[str] = field(default_factory=list)
    unsure: set[str] = field(default_factory=set)  # tools that might serve it too, and so teach nothing


@dataclass
class Simulation:
    catalog: Row
    cases: list[Case]


def read_products(public: Path, copies: CopyFilter) -> list[Product]:
    products = []
    for row, definitions in written_for_real(public, "real"):
        tools = [tool for tool in definitions if not copies.is_copy(tool)]
        names = {None, *(tool.name for tool in tools)}
        cases = [case for case in row["cases"] if set(case["tools"]) <= names]
        needed = {name for case in cases for name in case["tools"]}
        spare = [tool.name for tool in tools if tool.name not in needed][MAX_TOOLS:]
        tools = [tool for tool in tools if tool.name not in spare]
        products.append(Product(row["product"], row["server"], row["guess"], row["nicknames"], tools, cases))
    return [product for product in products if product.cases]


class Meanings:
    """What tools and steps mean to the base model, which knows nothing of our labels."""

    def __init__(self, products: list[Product]) -> None:
        texts = {self.text(product, tool) for product in products for tool in product.tools}
        texts |= {split_step(step)[1] for p in products for case in p.cases for step in case["steps"]}
        ordered = sorted(texts)
        self.vectors = dict(zip(ordered, Encoder().embed(ordered, 24), strict=True))

    @staticmethod
    def text(product: Product, tool: Tool) -> str:
        return views(product.name, tool).description.partition(": ")[2]


def verb_families(tools: list[Tool]) -> dict[str, list[tuple[str, Tool]]]:
    """Tools whose names differ only in their verb, by the rest of the name. A verb may be empty."""
    families = defaultdict(list)
    for tool in tools:
        name = words(tool.name)
        verb = next((word for word in name if word in mess.VERBS), "")
        noun = "_".join(word.removesuffix("s") for word in name if word != verb)
        families[noun if verb and noun else tool.name].append((verb, tool))
    return families


def fold_operations(product: Product) -> tuple[list[Tool], dict[str, str]]:
    """Each family as one tool with an `action`, and what its members are then called."""
    tools: list[Tool] = []
    renamed: dict[str, str] = {}
    for noun, family in verb_families(product.tools).items():
        if len(family) == 1:
            tools.append(family[0][1])
            continue
        properties: Row = {name: {} for _, tool in family for name in tool.params}
        schema = {"type": "object", "properties": {"action": {"enum": [v for v, _ in family]}, **properties}}
        tools.append(Tool(noun, f"Manage {noun.replace('_', ' ')}s.", [], [], [], schema))
        renamed |= {tool.name: noun for _, tool in family}
    return tools, renamed


class Simulator:
    """One catalog. In a `pooled` one, every tool is on one server whose name says nothing."""

    def __init__(self, rng: random.Random, products: list[Product], meanings: Meanings, pooled: bool) -> None:
        self.rng, self.products, self.meanings, self.pooled = rng, products, meanings, pooled
        self.servers: dict[str, Row] = {}
        self.ids: list[str] = []  # for each product
        self.tool_ids: list[dict[str, str]] = []
        for product in products:
            self.connect(product)
        self.owners = [(at, self.tool_ids[at][t.name]) for at, p in enumerate(products) for t in p.tools]
        self.texts = [meanings.text(product, tool) for product in products for tool in product.tools]
        self.vectors = torch.stack([meanings.vectors[text] for text in self.texts])

    def connect(self, product: Product) -> None:
        rng, slug = self.rng, "-".join(re.findall(r"[a-z0-9]+", product.name.lower())) or "tools"
        nickname = rng.choice([*product.nicknames, mess.nickname(rng, slug, "")])
        name = "-".join(re.findall(r"[a-z0-9]+", rng.choice([slug, nickname.lower()]))) or slug
        name = "tools" if self.pooled else name + "2" * sum(other.startswith(name) for other in self.ids)
        claims = [
            f"{slug}-mcp",
            f"mcp-server-{slug}",
            f"{product.name} MCP Server",
            product.package,
            "server",
        ]
        info = {"name": "tools" if self.pooled else rng.choices(claims, [3, 2, 2, 3, 1])[0]}
        tools, renamed = fold_operations(product) if rng.random() < 0.15 else (product.tools, {})
        server = self.servers.setdefault(name, {"id": name, "serverInfo": info, "tools": []})
        server["tools"] += [tool.definition for tool in tools]
        self.ids.append(name)
        self.tool_ids.append({t.name: f"{name}.{renamed.get(t.name, t.name)}" for t in product.tools})

    def is_connected(self, name: str) -> bool:
        return any(
            set(words(name)) & {*words(p.name), *words(i)}
            for p, i in zip(self.products, self.ids, strict=True)
        )

    def is_nicknamed(self, at: int) -> bool:
        return not set(words(self.ids[at])) & set(words(self.products[at].name))

    def twins(self, at: int, texts: list[str]) -> set[str]:
        """The tools of other products than the one at `at` that resemble any of these."""
        near = (self.vectors @ torch.stack([self.meanings.vectors[t] for t in texts]).T).amax(1) > TWIN_COSINE
        return {
            tool
            for (owner, tool), is_near in zip(self.owners, near.tolist(), strict=True)
            if is_near and owner != at
        }

    def mention(self, request: str, name: str) -> str:
        name = self.rng.choice([name, name.lower(), name.lower().replace(" ", "")])
        return self.rng.choice(MENTIONS).format(request=request.rstrip(".?!"), name=name)

    def written_case(self, at: int, row: Row) -> list[Case]:
        """As a host would put it, and at times as a bare request."""
        rng, product, request = self.rng, self.products[at], row["request"]
        golds = [self.tool_ids[at].get(name, "") for name in row["tools"]] or [""] * len(row["steps"])
        prefixes, bodies = zip(*map(split_step, row["steps"]), strict=True)
        if row["kind"] == "other-product":
            asked = Case("stranger", product.name, request, row["steps"], golds)
            both = [asked, replace(asked, steps=[])]
            return [] if self.pooled or self.is_connected(prefixes[0]) else both
        if row["kind"] != "guessed-service" and not mentions(request, product.name) and rng.random() < 0.3:
            request = self.mention(request, rng.choice([product.name] * 4 + [self.ids[at]]))
        said = mentions(request, product.name) and not self.pooled
        guess = rng.choice([name for name in product.rivals if not self.is_connected(name)] or [""])
        choices = [prefixes[0], self.ids[at], product.name, "", guess]
        prefix = rng.choices(choices, [30, 30, 15, 15, 0 if mentions(request, product.name) else 12])[0]
        if row["kind"] == "guessed-service":
            prefix = guess if self.is_connected(prefixes[0]) else prefixes[0]
        if said and at and len(bodies) == 1 and self.is_nicknamed(at - 1) and rng.random() < 0.15:
            prefix = self.ids[at - 1]  # often of the same kind, and the host took its id for the product's
        steps = [f"{prefix}: {body}" if prefix else body for body in bodies]
        own = [text for text, (_, tool) in zip(self.texts, self.owners, strict=True) if tool in golds]
        twins = set() if said else self.twins(at, [*bodies, *own])
        named = not self.pooled and prefix.lower() in (self.ids[at], product.name.lower())
        bare = Case("absent", product.name, request, [], golds, row.get("spans", []), twins)
        cases = [replace(bare, steps=steps, spans=[], unsure=set() if named else twins)] * (
            len(steps) == len(golds)
        )
        if len(golds) == len(bodies) == 1 and rng.random() < 0.25:
            cases.append(replace(bare, request=self.command(bodies[0], request, product.name, said)))
        return cases + [bare] * (rng.random() < 0.6 and (len(golds) == 1 or bool(bare.spans)))

    def command(self, action: str, request: str, product: str, named: bool) -> str:
        """A bare request as people who know the tools type it: the action, and then the names of things."""
        rng, names = self.rng, [product.name for product in self.products]
        text = mess.with_values(rng, action, request, product)
        for _ in range(rng.choice([0, 1, 1, 2])):
            text += rng.choice(OWN_NAMES).format(mess.invented_word(rng, names))
        return self.mention(text, product) if named else text

    def stranger_case(self, at: int, row: Row) -> Case | None:
        """A request that one product serves, asked of a rival that is not connected."""
        rng, product = self.rng, self.products[at]
        rivals = [name for name in product.rivals if not self.is_connected(name)]
        if self.pooled or not rivals or len(row["tools"]) != 1 or mentions(row["request"], product.name):
            return None
        rival, body = rng.choice(rivals), split_step(row["steps"][0])[1]
        # A host that sees only a nickname, such as "chat", cannot know that it is another product's.
        guess = self.ids[at] if self.is_nicknamed(at) else rival
        steps = rng.choices([[f"{rival}: {body}"], [f"{guess}: {body}"], [body], []], [3, 2, 2, 3])[0]
        return Case("stranger", product.name, self.mention(row["request"], rival), steps, [""])

    def plain_cases(self, at: int) -> list[Case]:
        """Steps as near a tool's name as hosts' often are, and the same with a verb that no tool has."""
        rng, product, cases = self.rng, self.products[at], []
        families = verb_families(product.tools)
        for noun, family in rng.sample(sorted(families.items()), min(len(families), 3)):
            verb, tool = rng.choice(family)
            said = {word for other in product.tools if noun.split("_")[-1] in other.name.lower()
                    for word in words(f"{other.name} {other.description}")}  # fmt: skip
            lacking = [
                g
                for g in mess.SAME_VERBS[2:5]
                if not any(w.removesuffix("s") in [*g, "manage"] for w in said)
            ]
            if not verb or not lacking:
                continue
            prefix = rng.choice([self.ids[at], product.name])
            for step, gold in (
                (mess.name_step(rng, tool, product.name), self.tool_ids[at][tool.name]),
                (
                    mess.name_step(rng, replace(tool, name=f"{rng.choice(lacking)[0]}_{noun}"), product.name),
                    "",
                ),
            ):
                request = self.mention(step, product.name)
                cases.append(Case("absent", product.name, request, [f"{prefix}: {step}"], [gold]))
                named = rng.random() < 0.4
                twins = set() if named else self.twins(at, [self.meanings.text(product, tool)])
                request = self.command(step, "", product.name, named)
                cases.append(Case("absent", product.name, request, [], [gold], unsure=twins))
        return [] if self.pooled else cases

    def unrelated_case(self, product: Product) -> Case:
        """A request for a server of another catalog."""
        row = self.rng.choice([case for case in product.cases if len(case["steps"]) == 1] or product.cases)
        steps: list[str] = self.rng.choice([row["steps"][:1], []])
        twins = self.twins(-1, [split_step(step)[1] for step in row["steps"]])
        return Case("unrelated", product.name, row["request"], steps, [""], unsure=twins)

    def joined_case(self, first: Case, second: Case) -> Case:
        """Two actions on two servers, so that one step's service or success vouches nothing for the other."""
        request = first.request.rstrip(".?!") + self.rng.choice(JOINS) + second.request
        spans = [] if first.steps else [first.request.rstrip(".?!"), second.request]
        kind = second.kind if first.golds[0] else first.kind
        steps, golds = first.steps + second.steps, first.golds + second.golds
        return Case(kind, first.source, request, steps, golds, spans, first.unsure | second.unsure)

    def simulate(self, others: list[Product], no_tool: list[Row]) -> Simulation:
        rng = self.rng
        written = [(at, row) for at, product in enumerate(self.products) for row in product.cases]
        cases = [case for at, row in written for case in self.written_case(at, row)]
        cases += filter(None, (self.stranger_case(*pair) for pair in rng.sample(written, len(written) // 5)))
        for has_steps in (True, False):
            singles = [case for case in cases if len(case.golds) == 1 and bool(case.steps) == has_steps]
            cases += [self.joined_case(*rng.sample(singles, 2)) for _ in range(len(singles) // 8)]
        cases += [case for at in range(len(self.products)) for case in self.plain_cases(at)]
        # In a conversation the request may be just "do it", and the step is all there is to go by.
        vague = [row["request"] for row in no_tool if row["kind"] == "vague"]
        plain = [
            case for case in cases if case.kind == "absent" and len(case.steps) == 1 and ": " in case.steps[0]
        ]
        cases += [replace(case, request=rng.choice(vague)) for case in rng.sample(plain, len(plain) // 25)]
        strangers = [product for product in others if not self.is_connected(product.name)]
        cases += [self.unrelated_case(product) for product in rng.choices(strangers, k=len(written) // 7)]
        for row in rng.sample(no_tool, len(written) // 5):
            steps: list[str] = rng.choice([row["steps"], row["steps"], []])[:1]
            cases.append(Case(row["kind"], row["request"], row["request"], steps, [""]))
        return Simulation({"servers": list(self.servers.values())}, cases)


def catalogs(rng: random.Random, products: list[Product], meanings: Meanings) -> list[list[Product]]:
    """People connect products of a kind, so every other one is near the one before it."""
    centres = [
        torch.stack([meanings.vectors[meanings.text(p, t)] for t in p.tools]).mean(0) for p in products
    ]
    units = torch.nn.functional.normalize(torch.stack(centres), dim=-1)
    closeness, left, order = (units @ units.T).tolist(), rng.sample(range(len(products)), len(products)), []
    while left:
        order.append(left.pop())
        unlike = [other for other in left if products[other].name != products[order[-1]].name]
        if unlike and rng.random() < 0.6:
            order.append(rng.choice(sorted(unlike, key=closeness[order[-1]].__getitem__)[-5:]))
            left.remove(order[-1])
    count = len(order) // SERVERS_A_CATALOG
    groups = [order[at * len(order) // count : (at + 1) * len(order) // count] for at in range(count)]
    return [list({products[at].name: products[at] for at in group}.values()) for group in groups]


def simulations(products: list[Product], seed: int) -> list[Simulation]:
    rng, meanings = random.Random(seed), Meanings(products)
    no_tool = list(rows(DATA / "real-no-tool.jsonl"))
    return [
        Simulator(rng, group, meanings, pooled=rng.random() < 0.12).simulate(products, no_tool)
        for _ in range(PASSES)
        for group in catalogs(rng, products, meanings)
    ]
