"""Rebuilds everything in models/, each stage after those that it needs. See training/README.md."""

import argparse
import subprocess
import sys
from pathlib import Path

import corpus
import ranker
import retrieval
import simulation
import torch
from texts import BUILD

ROOT = BUILD.parent
MODELS = ROOT / "models"
CHECKPOINTS = BUILD / "training"
SEED = 0
LENDS_TOOLS = "mcp-large"  # the suite that holds the public tools' text. No other may be trained on.


def build(target: str) -> None:
    subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True)


def run_script(path: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, ROOT / path, *arguments], check=True)


def benchmarks(options: argparse.Namespace) -> list[Path]:
    return [path for path in sorted(options.suites.glob("*/catalog.json")) if path.parent.name != LENDS_TOOLS]


def tune_encoder(options: argparse.Namespace) -> None:
    build("tool_texts")
    data = corpus.load(options.public, options.suites / LENDS_TOOLS / "catalog.json", benchmarks(options))
    CHECKPOINTS.mkdir(exist_ok=True)
    retrieval.tune(data, CHECKPOINTS, SEED).save(MODELS / "retrieval.safetensors")
    (MODELS / "products.txt").write_text("\n".join(["", *corpus.product_words(data), ""]), encoding="utf-8")


def fit_judge(options: argparse.Namespace) -> None:
    build("tool_texts")
    build("measure_cases")  # with the new encoder built in
    products = simulation.read_products(options.public, corpus.CopyFilter(benchmarks(options)))
    ranker.train(ranker.gather(simulation.simulations(products, SEED)), MODELS / "ranker.json", SEED)


def fit_front_door(_: argparse.Namespace) -> None:
    build("tool_texts")
    build("text_terms")
    run_script("training/frontdoor.py")


def write_golden_files(_: argparse.Namespace) -> None:
    run_script("tests/golden/regenerate.py")


def fit_governance(options: argparse.Namespace) -> None:
    run_script("training/governance.py", "--public", options.public, "--benchmarks", *benchmarks(options))


STAGES = {
    "encoder": tune_encoder,
    "judge": fit_judge,
    "frontdoor": fit_front_door,
    "golden": write_golden_files,
    "governance": fit_governance,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--suites", type=Path, required=True, help="the folder of suites, never trained on")
    parser.add_argument("--stages", choices=STAGES, nargs="+", default=list(STAGES))
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for stage in options.stages:
        print(f"== {stage}", flush=True)
        torch.manual_seed(SEED)
        STAGES[stage](options)


if __name__ == "__main__":
    main()
