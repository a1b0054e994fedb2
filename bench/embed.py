"""Time a query's embedding beside ONNX Runtime, on one core each, and print one JSON object.

Both sides tokenize, run all-MiniLM-L6-v2 and pool. ONNX Runtime runs the published float weights, and a copy
that its own tool has quantised to int8. The model that Switchboard serves is timed too, under `served`.
Needs onnxruntime, onnx, tokenizers and huggingface_hub.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ["tokenizer.json", "vocab.txt", "config.json", "model.safetensors"]
QUERIES = [
    "calendar: create an event",
    "jira: search issues by text",
    "storage: list the objects in a bucket",
    "Which invoices from last month are still unpaid?",
    "Book a room for the design review on Thursday afternoon and invite the whole team",
    "Find the pull request that changed the retry logic, and tell me who approved it and when it was merged",
    "Take the figures from the quarterly spreadsheet, draw a chart of revenue, and send it to finance",
]


def time_onnx(weights: Path, vocabulary: Path, rounds: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    millis = []
    for query in QUERIES * rounds:
        start = time.perf_counter()
        ids = np.array([tokenizer.encode(query).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        millis.append((time.perf_counter() - start) * 1e3)
    return round(statistics.median(millis), 3)


def time_ours(build: Path, folder: Path, rounds: int) -> dict[str, float]:
    command = [str(build / "bin/bench_embed"), str(rounds), str(folder), *QUERIES]
    subprocess.run([*command[:1], "1", *command[2:]], check=True, capture_output=True)  # notes the checksums
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    served = json.loads(subprocess.check_output([options.build / "switchboard", "model", "fetch", "--json"]))
    vocabulary, *_ = [Path(hf_hub_download(MODEL, name)) for name in FILES]
    weights = Path(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"))
    with tempfile.TemporaryDirectory() as folder:
        quantized = Path(folder, "int8.onnx")
        quantize_dynamic(shutil.copy(weights, folder), quantized)
        figures = {
            "model": MODEL,
            "query_p50_ms": time_ours(options.build, vocabulary.parent, options.rounds)["query_p50_ms"],
            "onnx_runtime": onnxruntime.__version__,
            "onnx_float_query_p50_ms": time_onnx(weights, vocabulary, options.rounds),
            "onnx_int8_query_p50_ms": time_onnx(quantized, vocabulary, options.rounds),
            "served": {
                "model": served["model"],
                **time_ours(options.build, served["folder"], options.rounds),
            },
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
