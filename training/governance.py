"""Trains models/governance.tsv: whether a tool's words say read-only, destructive or personal data.

Three logistic regressions share one table of features, which src/review/traits_classifier.c extracts alike.
The thresholds are folded into the bias, so a score above zero is a yes.
"""

import argparse
import hashlib
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import corpus
import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

OUTPUT = Path(__file__).parent.parent / "models/governance.tsv"
VERBS = ("read", "write", "alter", "replace", "destroy", "run")
TELLING = ("warning", "destroy", "run", "people", "private")
LEAD_WORDS, OPENING_WORDS, MAX_WORDS, MAX_PARAMETERS = 6, 24, 200, 24
# How sure each head must be: a tool in doubt is not read-only, and is gated sooner than not.
THRESHOLDS = np.array([0.8, 0.25, 0.35])
SMALLEST_WEIGHT = 0.03
# Added to what is learnt, where one mistake costs more than the data can show: read-only, destructive.
PRIORS = {
    "v:#write": (-6, 0),
    "v:#alter": (-6, 0),
    "v:#run": (-4, 0),
    "v:#replace": (-6, 0),
    "v:#destroy": (-12, 6),
    "d:#write": (-2, 0),
    "d:#alter": (-2, 0),
    "d:#replace": (-4, 0),
    "d:#destroy": (-12, 4),
    "c:#write": (-6, 0),
    "c:#alter": (-6, 0),
    "c:#replace": (-6, 1),
    "c:#destroy": (-12, 4),
    **{f"a:#{verb}": (-14, 0) for verb in ("write", "alter", "replace")},
    "a:#destroy": (-14, 10),
    "e:#write": (-14, 0),
    "e:#alter": (-14, 0),
    "e:#replace": (-14, 1),
    "e:#destroy": (-14, 10),
    "z:#destroy": (-8, 3),
    **{
        f"z:{verb}": (-5, 0)
        for verb in ("creat", "add", "send", "start", "launch", "submit", "modify", "save")
    },
    "s:drag": (0, -8),  # which is followed by "and drop"
    "no-reading-verb": (-3.5, 0),
    "says-read-only": (4, -4),
    "runs-code": (-6, 4),
    "rewrites-content": (-6, 7),
}
Table = dict[str, NDArray[np.float64]]


@dataclass
class Example:
    features: set[str]
    effect: str
    pii: bool
    held_out: bool


def fold(word: str) -> str:
    """Makes "deletes" and "delete", or "queries" and "query", one word."""
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    return word[:-1] if len(word) > 4 and word.endswith("e") else word


def split(text: str) -> list[str]:
    return [fold(word) for word in corpus.words(re.sub(r"([\u3400-\u9fff])", r" \1 ", text))]


def read_classes() -> dict[str, str]:
    lines = (corpus.DATA / "governance-words.txt").read_text(encoding="utf-8").splitlines()
    pairs = [line.split(": ") for line in lines if not line.startswith("#")]
    return {fold(word): name for name, words in pairs for word in words.split()}


def features(tool: corpus.Tool, classes: dict[str, str]) -> set[str]:
    """A word, and its class, under the letter of its zone.

    n: the name, and v: its first verb. s: the opening sentence, and d: the verb that leads it. c: a verb
    joined on by "and", and a: one that cannot be a noun there. t: a telling word anywhere, and z: a verb
    such as "deletes". p: a parameter's name. e: a choice of action, which has priors alone, since the
    training tools list none.
    """
    found = {"bias"}

    def add(zone: str, words: list[str]) -> None:
        found.update(f"{zone}:{word}" for word in words)
        found.update(f"{zone}:#{classes[word]}" for word in words if word in classes)

    def verbs(words: list[str]) -> list[str]:
        return [word for word in words if classes.get(word) in VERBS]

    name, text = split(tool.name), split(tool.description)[:MAX_WORDS]
    opening = split(re.split(r"(?<=[a-z]{2})[.!?]\s", tool.description, maxsplit=1)[0])[:OPENING_WORDS]
    add("n", name)
    add("s", opening)
    add("v", verbs(name)[:1] or ["-"])
    add("d", verbs(text[:LEAD_WORDS])[:1] or ["-"])
    add("t", [word for word in text if classes.get(word) in TELLING])
    add("p", [word for param in tool.params[:MAX_PARAMETERS] for word in split(param)])
    for zone, words in (("c", name), ("a", name), ("c", opening)):
        add(zone, verbs([b for a, b in pairwise(words) if a in ("and", "or", "then")]))
    add("a", verbs([b for a, b in pairwise(text) if a == "also"]))
    stated = [fold(word) for word in corpus.words(tool.description)[:MAX_WORDS] if word.endswith("s")]
    add("z", [word for word in stated if classes.get(word) in ("write", "alter", "destroy")])
    if not found & {"v:#read", "d:#read"}:
        found.add("no-reading-verb")
    if found & {"v:#alter", "v:#replace", "c:#alter"} and found & {"n:#content", "s:#content"}:
        found.add("rewrites-content")
    if ("read", "only") in pairwise(opening):
        found.add("says-read-only")
    elif (found & {"v:#run", "d:#run"} and found & {"n:#code", "s:#code"}) or (
        "v:#read" not in found and found >= {"t:#run", "p:#code"}
    ):
        found.add("runs-code")
    return found


def read_examples(catalog_path: Path, benchmarks: list[Path], classes: dict[str, str]) -> list[Example]:
    catalog, copies = corpus.read_catalog(catalog_path), corpus.CopyFilter(benchmarks)
    examples = []
    for row in corpus.rows(*sorted(corpus.DATA.glob("servers/*"))):
        server = corpus.read_server(row, catalog)
        labels = {tool["name"]: tool for tool in row["tools"]}
        for tool in server.tools:
            if not copies.is_copy(tool):
                label = labels[tool.name]
                examples.append(
                    Example(features(tool, classes), label["effect"], label["pii"], server.held_out)
                )
    return examples


def read_edge_cases(benchmarks: list[Path], classes: dict[str, str]) -> list[Example]:
    lines = (corpus.DATA / "governance-tools.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" ", 3) for line in lines if not line.startswith("#")]
    tools = [(corpus.Tool(name, text, [], [], []), effect, pii) for effect, pii, name, text in rows]
    copies = corpus.CopyFilter(benchmarks)
    return [
        Example(features(tool, classes), effect, pii == "pii", False)
        for tool, effect, pii in tools
        if not copies.is_copy(tool)
    ]


def fit(examples: list[Example]) -> Table:
    vectorizer = CountVectorizer(analyzer=sorted, min_df=2)
    matrix = vectorizer.fit_transform([example.features for example in examples])
    truths = np.array([(e.effect == "read", e.effect == "destructive", e.pii) for e in examples])
    heads = [LogisticRegression(C=2, fit_intercept=False, max_iter=500).fit(matrix, y) for y in truths.T]
    weights = np.stack([head.coef_[0] for head in heads], axis=1)
    table: Table = dict(zip(vectorizer.get_feature_names_out(), weights, strict=True))
    table["bias"] -= np.log(THRESHOLDS / (1 - THRESHOLDS))
    for feature, prior in PRIORS.items():
        table[feature] = table.get(feature, np.zeros(3)) + np.array([*prior, 0])
    return {feature: row.round(2) for feature, row in table.items() if abs(row).max() >= SMALLEST_WEIGHT}


def report(table: Table, examples: list[Example]) -> None:
    said = np.array([sum(table.get(feature, np.zeros(3)) for feature in e.features) > 0 for e in examples])
    gated, personal = said[:, 1], said[:, 2]
    read_only = said[:, 0] & ~gated
    effects, pii = np.array([e.effect for e in examples]), np.array([e.pii for e in examples])
    for title, answers in (
        ("writing tools taken for read-only", read_only[effects != "read"]),
        ("destructive tools gated", gated[effects == "destructive"]),
        ("reading tools gated", gated[effects == "read"]),
        ("other writing tools gated", gated[effects == "write"]),
        ("reading tools known as read-only", read_only[effects == "read"]),
        ("personal-data tools gated", personal[pii]),
        ("other tools gated as personal data", personal[~pii]),
    ):
        print(f"held-out servers: {title}: {answers.sum()} of {len(answers)}")


def write(table: Table, classes: dict[str, str]) -> None:
    """Sorted by bytes, so that the binary searches the text where it lies. The first line names the rest."""
    lines = [f"={word}\t{name}\n" for word, name in classes.items()]
    lines += [key + "".join(f"\t{round(w * 100)}" for w in row) + "\n" for key, row in table.items()]
    text = b"".join(sorted(line.encode() for line in lines))
    OUTPUT.write_bytes(f"!{hashlib.sha256(text).hexdigest()}\n".encode() + text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, required=True, help="holds the text of the public tools")
    parser.add_argument(
        "--benchmarks", type=Path, nargs="+", required=True, help="catalogs never to train on"
    )
    options = parser.parse_args()
    classes = read_classes()
    examples = read_examples(options.catalog, options.benchmarks, classes)
    examples += read_edge_cases(options.benchmarks, classes)
    report(fit([e for e in examples if not e.held_out]), [e for e in examples if e.held_out])
    write(fit(examples), classes)


if __name__ == "__main__":
    main()
