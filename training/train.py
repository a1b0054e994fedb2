"""Rebuilds everything in models/ from training/data. See training/README.md.

The ranker must learn how the encoder behaves on servers that it has never seen, so the encoder is first
tuned without a fifth of them. Once the ranker is fitted on that fifth, the encoder learns from it too.
"""

import argparse
import subprocess
import sys
from itertools import islice
from pathlib import Path

import corpus
import ranker
import retrieval
import torch
from encoder import Encoder
from simulation import simulations

ROOT = Path(__file__).resolve().parent.parent
ADAPTER = ROOT / "models/retrieval.safetensors"
PARTIAL = ROOT / "build/retrieval-partial.safetensors"  # the encoder that has not seen the fifth
SEED = 0


def first_tuning(data: corpus.Corpus, _: argparse.Namespace) -> None:
    encoder, seen = Encoder(), retrieval.side(data, held_out=False)
    retrieval.start_heads(encoder, seen)
    # It stops before the rate has run down, since the second tuning goes on from here.
    for progress in islice(retrieval.tune(encoder, seen, epochs=5, rate=1.1e-3, seed=SEED), 4):
        encoder.save(PARTIAL)
        print(progress, flush=True)
    print("left out:", retrieval.validate(encoder, retrieval.side(data, held_out=True)))


def fit_ranker(data: corpus.Corpus, _: argparse.Namespace) -> None:
    """The adapter is built into the program that measures features, so it stands in for a moment."""
    shipped = ADAPTER.read_bytes()
    ADAPTER.write_bytes(PARTIAL.read_bytes())
    try:
        subprocess.run(["cmake", "--build", ROOT / "build", "--target", "explain_cases"], check=True)
    finally:
        ADAPTER.write_bytes(shipped)
    cases = simulations(retrieval.side(data, held_out=True), SEED)
    ranker.train(ranker.gather(ROOT / "build/bin/explain_cases", cases), ROOT / "models/ranker.json", SEED)


def second_tuning(data: corpus.Corpus, _: argparse.Namespace) -> None:
    """Servers left out so far come again to catch up, and so do those that have many phrasings a tool."""
    encoder = Encoder().restore(PARTIAL)
    phrasings = [sum(len(tool.steps) for tool in s.tools) / len(s.tools) for s in data.servers]
    again = [s for s, count in zip(data.servers, phrasings, strict=True) if s.held_out or count > 4.5]
    again += [s for s, count in zip(data.servers, phrasings, strict=True) if count > 5.5]
    everything = corpus.Corpus(data.servers + again, data.no_tool, data.multi)
    for progress in retrieval.tune(encoder, everything, epochs=2, rate=8e-4, seed=SEED + 1):
        encoder.save(ADAPTER)
        print(progress, flush=True)


def dependants(_: corpus.Corpus, options: argparse.Namespace) -> None:
    """What is fitted to, or checked against, the finished encoder."""
    catalog = ["--catalog", options.catalog]
    for script, arguments in (
        ("training/frontdoor.py", catalog),
        ("training/governance.py", [*catalog, "--benchmarks", *options.benchmarks]),
        ("tests/golden/regenerate.py", []),
    ):
        subprocess.run([sys.executable, ROOT / script, *arguments], check=True)


STAGES = {"first": first_tuning, "ranker": fit_ranker, "second": second_tuning, "dependants": dependants}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, required=True, help="the text of the public tools")
    parser.add_argument(
        "--benchmarks", type=Path, nargs="+", required=True, help="catalogs never to train on"
    )
    parser.add_argument("--stages", choices=STAGES, nargs="+", default=list(STAGES))
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    data = corpus.load(options.catalog, options.benchmarks)
    for stage in options.stages:
        torch.manual_seed(SEED)
        STAGES[stage](data, options)


if __name__ == "__main__":
    main()
