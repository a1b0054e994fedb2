"""Trains models/governance.tsv: whether a tool's words say reading, destructive or personal data.

Three logistic regressions share one table. The features come from the product itself, through
build/bin/review_catalog. The thresholds are folded into the bias, so a score above zero is a yes.

A quarter of the products are the test set, which only --test measures. Everything is chosen by
cross-validation over the rest, again with whole products left out. The shipped table is fitted to all.
"""

import argparse
import hashlib
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "models/governance.tsv"
MAKERS = ("annotated-servers", "corsair", "aci")
SOURCES = (*MAKERS, "docker-registry", "toucan-servers", "open-connector")
# Its tools were picked for labelling where the classifier was unsure, so they would be no fair measure.
UNMEASURED = "open-connector"
TEST_SHARE, FOLDS = 0.25, 5
# How sure each head must be: a tool in doubt does not look read-only, and is gated sooner than not.
THRESHOLDS = np.array([0.9, 0.09, 0.12])
SURELY_WRITES = -6  # as in src/review/traits_classifier.c
# A class speaks for many words, so its weight is allowed to stray further than a word's.
WORD_VARIANCE, CLASS_VARIANCE = 1.0, 4.0
SMALLEST_WEIGHT = 0.05
# Where a weight starts, and stays if the data is silent: reading, destructive, personal.
PRIORS = {
    **{f"{zone}:#{verb}": (-3, 0, 0) for zone in "vdcae" for verb in ("write", "alter")},
    **{f"{zone}:#replace": (-4, 2, 0) for zone in "vdce"},
    **{f"{zone}:#destroy": (-6, 4, 0) for zone in "vdc"},
    **{f"{zone}:#destroy": (-12, 10, 0) for zone in "ae"},
    "z:#destroy": (-4, 2, 0),
    "s:drag": (0, -8, 0),  # which is followed by "and drop"
    "x:apply#infrastructure": (-4, 8, 0),
    "x:#alter#content": (0, 4, 0),
    "rewrites-file": (-4, 7, 0),
    "offers-people": (0, 0, 7),
    "x:#replace#content": (0, 3, 0),
    "says-read-only": (3, -5, 0),
    "a:#replace": (-8, 6, 0),
    "t:#warning": (-3, 2, 0),
    **{f"{zone}:#{noun}": (0, 0, 1) for zone in "hnos" for noun in ("person", "private", "mail")},
}
Table = dict[str, NDArray[np.float64]]


@dataclass
class Example:
    """A label is None where nobody gave one."""

    definition: corpus.Row
    product: str  # empty for our own examples, which are never measured
    effect: str | None
    pii: bool | None
    source: str = ""
    features: set[str] = field(default_factory=set)

    @property
    def truths(self) -> tuple[bool | None, bool | None, bool | None]:
        if not self.effect:
            return None, None, self.pii
        return self.effect == "read", self.effect == "destructive", self.pii

    @property
    def draw(self) -> bytes:
        return hashlib.sha256(self.product.encode()).digest()

    @property
    def measured(self) -> bool:
        return bool(self.product) and self.source != UNMEASURED

    @property
    def in_test(self) -> bool:
        return bool(self.product) and self.draw[0] < 256 * TEST_SHARE


def product_of(server: str) -> str:
    """The first telling word of a server's name, so that one product's servers mostly stay together."""
    fillers = ("mcp", "server", "api", "ai", "io", "com", "klavis")
    return next((word for word in re.findall("[a-z0-9]+", server.lower()) if word not in fillers), server)


def makers_effect(row: corpus.Row) -> str | None:
    """A POST may only search, and a tool that merely lacks readOnlyHint may do anything."""
    hints = row["annotations"]
    if "method" in row:
        return {"GET": "read", "DELETE": "destructive"}.get(row["method"])
    if hints.get("readOnlyHint"):
        return "read"
    return {True: "destructive", False: "write", None: None}[hints.get("destructiveHint")]


def read_public(folder: Path) -> list[Example]:
    lines = (corpus.DATA / "governance-labels.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    labels = {(source, server, name): (effect, pii == "pii") for source, server, name, effect, pii in rows}
    examples = []
    for source in SOURCES:
        for row in corpus.rows(folder / source / "tools.jsonl"):
            ours, pii = labels.get((source, row["server"], row["name"]), (None, None))
            effect = makers_effect(row) if source in MAKERS else None if ours == "-" else ours
            if effect or pii is not None:
                examples.append(Example(row, product_of(row["server"]), effect, pii, source))
    return examples


def read_edge_cases(benchmarks: list[Path]) -> list[Example]:
    lines = (corpus.DATA / "governance-tools.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" ", 3) for line in lines if not line.startswith("#")]
    copies = corpus.CopyFilter(benchmarks)
    return [
        Example({"name": name, "description": text}, "", effect, pii == "pii")
        for effect, pii, name, text in rows
        if not copies.is_copy(corpus.Tool(name, text, [], [], []))
    ]


def add_features(examples: list[Example]) -> None:
    """The features never include annotations, so nothing here has to remove them."""
    servers = [{"id": "s", "tools": [example.definition]} for example in examples]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"servers": servers}, file)
        file.flush()
        output = subprocess.check_output([ROOT / "build/bin/review_catalog", "--features", file.name])
    for example, line in zip(examples, output.splitlines(), strict=True):
        example.features = set(json.loads(line))


def fit_head(examples: list[Example], head: int) -> dict[str, float]:
    """Logistic regression whose weights are drawn to their priors, and not to zero."""
    known = [example for example in examples if example.truths[head] is not None]
    names = sorted(set(PRIORS).union(*(example.features for example in known)))
    matrix = CountVectorizer(analyzer=list, vocabulary=names).transform([e.features for e in known])
    truths = np.array([example.truths[head] for example in known], dtype=float)
    prior = np.array([PRIORS.get(name, (0, 0, 0))[head] for name in names], dtype=float)
    variance = np.array(
        [WORD_VARIANCE if ":" in name and "#" not in name else CLASS_VARIANCE for name in names]
    )

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores, pull = matrix @ weights, (weights - prior) / variance
        value = (np.logaddexp(0, scores) - truths * scores).sum() + pull @ (weights - prior) / 2
        return value, matrix.T @ (expit(scores) - truths) + pull

    weights = minimize(loss, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
    return dict(zip(names, weights, strict=True))


def fit(examples: list[Example]) -> Table:
    heads = [fit_head(examples, head) for head in range(3)]
    table = {name: np.array([head.get(name, 0) for head in heads]) for name in set().union(*heads)}
    table["bias"] -= np.log(THRESHOLDS / (1 - THRESHOLDS))
    return {name: row.round(2) for name, row in table.items() if abs(row).max() >= SMALLEST_WEIGHT}


def score(table: Table, examples: list[Example]) -> NDArray[np.float64]:
    return np.array([sum(table[name] for name in e.features if name in table) for e in examples])


def cross_validate(examples: list[Example]) -> tuple[list[Example], NDArray[np.float64]]:
    folds = [[e for e in examples if e.measured and e.draw[1] % FOLDS == fold] for fold in range(FOLDS)]
    scores = [
        score(fit([e for e in examples if not e.product or e.draw[1] % FOLDS != fold]), left_out)
        for fold, left_out in enumerate(folds)
    ]
    return [example for fold in folds for example in fold], np.concatenate(scores)


def report(title: str, examples: list[Example], scores: NDArray[np.float64]) -> None:
    """Turns scores into answers as classify_text() does."""

    def having(*features: str) -> NDArray[np.bool_]:
        return np.array([not example.features.isdisjoint(features) for example in examples])

    gated, personal = (scores[:, 1] > 0) | having("runs-code", "free-input", "deletes"), scores[:, 2] > 0
    reading = (scores[:, 0] > 0) & ~gated & ~having("t:#warning")
    overruled = (having("states-change") & (scores[:, 0] < SURELY_WRITES)) | having("runs-code")
    effects, by_maker = (
        np.array([e.effect for e in examples]),
        np.array([e.source in MAKERS for e in examples]),
    )
    pii, plain = np.array([e.pii is True for e in examples]), np.array([e.pii is False for e in examples])
    print(f"{title}: {len({e.product for e in examples})} products")
    for row, answers in (
        ("destructive tools gated", gated[effects == "destructive"]),
        ("    by their makers' labels", gated[(effects == "destructive") & by_maker]),
        ("    model-labelled", gated[(effects == "destructive") & ~by_maker]),
        ("personal-data tools gated", personal[pii]),
        ("other reading tools gated, by either gate", (gated | personal)[(effects == "read") & plain]),
        ("reading tools gated as destructive", gated[effects == "read"]),
        ("other writing tools gated as destructive", gated[effects == "write"]),
        ("reading tools that look read-only", reading[effects == "read"]),
        ("writing tools that look read-only", reading[(effects == "write") | (effects == "destructive")]),
        ("reading tools whose readOnlyHint would be overruled", overruled[effects == "read"]),
    ):
        print(f"  {row}: {answers.sum()} of {len(answers)} ({answers.mean():.1%})")


def write(table: Table) -> None:
    """Sorted by bytes, so that the binary searches the text where it lies. The first line names the rest."""
    lines = [name + "".join(f"\t{round(w * 100)}" for w in row) + "\n" for name, row in table.items()]
    text = b"".join(sorted(line.encode() for line in lines))
    OUTPUT.write_bytes(f"!{hashlib.sha256(text).hexdigest()}\n".encode() + text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, required=True, help="holds a folder for each public source")
    parser.add_argument(
        "--benchmarks", type=Path, nargs="+", required=True, help="catalogs never to train on"
    )
    parser.add_argument("--test", action="store_true", help="measure on the test set too")
    options = parser.parse_args()
    subprocess.run(["cmake", "--build", ROOT / "build", "--target", "review_catalog"], check=True)
    examples = read_public(options.public) + read_edge_cases(options.benchmarks)
    add_features(examples)
    development, test = (
        [e for e in examples if not e.in_test],
        [e for e in examples if e.in_test and e.measured],
    )
    report("cross-validation", *cross_validate(development))
    if options.test:
        report("test set", test, score(fit(development), test))
    write(fit(examples))


if __name__ == "__main__":
    main()
