"""What hosts and people do to tidy texts, done by program: the written data follows every instruction."""

import random
import re

from corpus import Tool, words

# Ids that say little or nothing of a server's product.
NICKNAMES = words(
    "work prod staging dev main home team acme corp internal local ops personal default primary "
    "cloud hub box app api svc tools my shared company lab test eu us east core backend office new old"
)
FILLERS = set(words("a an the of for to in on by with from its their my our all given specific one"))
SAME_VERBS = [
    ["get", "fetch", "retrieve", "show", "read", "view", "look up"],
    ["list", "show all", "get all", "browse", "see"],
    ["create", "add", "make", "set up"],
    ["delete", "remove", "drop", "erase"],
    ["update", "edit", "change", "modify"],
    ["search", "find", "look for", "query"],
    ["run", "execute", "trigger"],
]
VERBS = {verb: group for group in SAME_VERBS for verb in group}


def nickname(rng: random.Random, product: str, category: str) -> str:
    """An id as people choose them: a role, a kind of product, or an abbreviation."""
    letters = "".join(words(product)) or "x"
    short = letters[0] + re.sub("[aeiou]", "", letters[1:])[: rng.randint(1, 3)]
    role, kind = rng.choice(NICKNAMES), rng.choice(words(category) or NICKNAMES)
    return rng.choice([role, kind, kind, short, f"{role}-{kind}", f"{role}-{short}"])


def invented_word(rng: random.Random, names: list[str]) -> str:
    first, second = ("".join(words(name)) for name in rng.choices(names, k=2))
    return first[: rng.randint(1, 4)] + second[-rng.randint(3, 5) :]


def values_of(request: str, known: str) -> list[str]:
    """The ids, names and quotations of a request, less those that `known` has."""
    pattern = r"\"[^\"]{2,30}\"|[#\w][\w@./:#-]*[\d@/_.-][\w@./:#-]*\w|(?<=[a-z,] )[A-Z]\w+(?: [A-Z]\w+)*"
    return [value for value in re.findall(pattern, request) if value.lower() not in known.lower()]


def clipped(rng: random.Random, body: str) -> str:
    """A step as a host would guess the tool's name: its first few words, with no grammar."""
    return " ".join([word for word in words(body) if word not in FILLERS][: rng.choice([3, 3, 4, 5])]) or body


def with_values(rng: random.Random, body: str, request: str, product: str) -> str:
    """A step with the request's values left in, at times in place of the words for them."""
    values = values_of(request, f"{body} {product}")[: rng.choice([1, 1, 2])]
    if values and rng.random() < 0.4:
        body = clipped(rng, body)
    return " ".join([body, *(rng.choice(["", "", "for ", "in ", "on "]) + value for value in values)])


def name_step(rng: random.Random, tool: Tool, product: str) -> str:
    """A step made of the tool's name, with its verb first and often another word for it."""
    name = [word for word in words(tool.name) if word not in words(product)] or words(tool.name)
    verb = next((word for word in name if word in VERBS), None)
    if not verb or len(name) == 1:
        return " ".join(name)
    name.remove(verb)
    article = "" if name[-1].endswith("s") else rng.choice(["", "a ", "a ", "the "])
    return f"{rng.choice([verb, *VERBS[verb]])} {article}{' '.join(name)}"


def description_step(tool: Tool, product: str) -> str:
    """A step made of the description's first clause; empty if that would not read as one."""
    text = re.sub(rf"\b{re.escape(product)}\b", "", tool.description, flags=re.IGNORECASE)
    clause = re.split(r"[.,;:(\n]| - ", text.strip())[0].lower().split()[:10]
    while clause and clause[-1] in FILLERS | {"and", "or", "using", "that"}:
        clause.pop()
    if len(clause) < 2 or not "".join(clause).isascii() or clause[0] in FILLERS | {"this", "use"}:
        return ""
    return " ".join([re.sub(r"(?<![su])s$", "", re.sub(r"(?<=[hx])es$", "", clause[0])), *clause[1:]])
