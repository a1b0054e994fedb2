"""Rewrite the files in this folder from the reference implementation, for tests/unit/test_golden.c.

Run it after a change to the pinned model or models/retrieval.safetensors. It needs torch and transformers.
"""

import hashlib
import json
import random
import re
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
MAX_TOKENS = 512

TEXTS = [
    "",
    "github: create an issue in a repository",
    "Could you find last week's unpaid invoices, and email the totals to the finance team?",
    "kubectl_get listPullRequests API-post-search https://example.org/a?b=1&c=%20",
    "Crème brûlée in São Paulo, Straße, İstanbul, cafe\u0301, ΟΔΟΣ, Ёлка",
    "東京の天気を調べて 한국어 검색 搜索文件",
    "ship it 🚀 👩‍👩‍👧 ❤️ a🙂b",
    "tab\there\r\nbell\x07 zero\u200bwidth soft\u00adhyphen no\u00a0break \ufeffmark \ufffd line\u2028end",
    "before [SEP] after [CLS] [UNK] [MASK] ##ing",
    "“quotes” — dashes… ¿qué? 5€ ±3° ﬁne Ⅳ Ⓐ ｆｕｌｌ مرحبا नमस्ते สวัสดี",
    "a" * 100 + " " + "b" * 101 + " unaffable",
    "go " * 31,  # the sinks then cross into a second block of keys
    "Lists the files of a folder, with their sizes and the times when they were changed. " * 40,
]
# Blocks whose characters have had the same category in every version of Unicode that either side may use.
RANDOM_BLOCKS = [
    (0x01, 0x7F), (0x61, 0x7A), (0x61, 0x7A), (0x20, 0x20), (0x80, 0x24F), (0x300, 0x4FF), (0x900, 0x97F),
    (0x2000, 0x206F), (0x2100, 0x218B), (0x3000, 0x30FF), (0x4E00, 0x4E80), (0xAC00, 0xAD00),
    (0xE000, 0xE002), (0xF900, 0xF910), (0xFF00, 0xFFEE), (0x1F600, 0x1F64F),
]  # fmt: skip


def pinned(field: str) -> str:
    found = re.search(rf'\.{field} = "(.+)"', (ROOT / "src/encoder/pinned.c").read_text(encoding="utf-8"))
    assert found
    return found[1]


def random_texts() -> list[str]:
    rng = random.Random(1)
    return ["".join(chr(rng.randint(*rng.choice(RANDOM_BLOCKS))) for _ in range(16)) for _ in range(150)]


def token_case(tokenizer: Any, text: str) -> dict[str, Any]:
    encoded = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, truncation=True, max_length=128
    )
    offsets = [len(text[:at].encode()) for span in encoded["offset_mapping"] for at in span]
    return {"text": text, "ids": encoded["input_ids"], "offsets": offsets}


def write_cases(tokenizer: Any) -> None:
    sections: dict[str, list[Any]] = {
        "sequences": TEXTS,
        "tokens": [token_case(tokenizer, text) for text in TEXTS + random_texts()],
    }
    parts = [
        f'"{name}": [\n' + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]"
        for name, rows in sections.items()
    ]
    (HERE / "cases.json").write_text("{" + ",\n".join(parts) + "}\n", encoding="utf-8")


def write_toy_adapter(path: Path) -> None:
    """Random changes of every kind, each large enough that leaving it out fails the test."""
    torch.manual_seed(1)
    tensors = {"head.toy.weight": torch.tensor([[0.5, -2.0, 2.0**-20]]).half()}
    for name, outputs, inputs in [
        ("encoder.layer.0.attention.self.value.weight", 384, 384),
        ("encoder.layer.1.intermediate.dense.weight", 1536, 384),
        ("encoder.layer.2.attention.output.dense.weight", 384, 384),
    ]:
        tensors[f"{name}.lora_a"] = (torch.randn(3, inputs) * 0.1).half()
        tensors[f"{name}.lora_b"] = (torch.randn(outputs, 3) * 0.1).half()
    for name in ["embeddings.LayerNorm.bias", "encoder.layer.2.output.dense.bias"]:
        tensors[f"{name}.delta"] = torch.randn(384) * 0.3
    tensors["sinks"] = torch.randn(12 * 2, 2 * 384).half()
    save_file(tensors, path, metadata={"feed_forward_layers": "3"})


def fix_specials(model: Any, sinks: Tensor) -> None:
    """The reference runs [CLS] and [SEP] as ever, but what they give to attention and to the caller is
    overwritten."""

    def overwrite(rows: Tensor, _module: Any, _inputs: Any, output: Tensor) -> None:
        output[0, [0, -1]] = rows

    def average(_module: Any, _inputs: Any, output: Tensor) -> None:
        output[0, [0, -1]] = output[0, 1:-1].mean(0).nan_to_num()

    for layer, rows in zip(model.encoder.layer, sinks.float().split(2), strict=True):
        keys, values = rows.chunk(2, 1)
        layer.attention.self.key.register_forward_hook(partial(overwrite, keys))
        layer.attention.self.value.register_forward_hook(partial(overwrite, values))
    model.encoder.layer[-1].output.register_forward_hook(average)


def apply_adapter(model: Any, path: Path) -> None:
    weights, tensors = model.state_dict(), load_file(path)
    for key, tensor in tensors.items():
        target, _, kind = key.rpartition(".")
        if kind == "delta":
            weights[target] += tensor.float()
        elif kind == "lora_a":
            weights[target] += tensors[f"{target}.lora_b"].float() @ tensor.float()
    fix_specials(model, tensors["sinks"])
    with safe_open(path, "pt") as adapter:
        for layer in model.encoder.layer[int(adapter.metadata()["feed_forward_layers"]) :]:
            layer.output.dense.weight.zero_()
            layer.output.dense.bias.zero_()


def write_states(tokenizer: Any, name: str, adapter: Path | None) -> None:
    model = AutoModel.from_pretrained(pinned("repository"), revision=pinned("revision")).eval()
    if adapter:
        apply_adapter(model, adapter)
    inputs = [
        tokenizer([text], truncation=True, max_length=MAX_TOKENS, return_tensors="pt") for text in TEXTS
    ]
    states = [model(**encoded).last_hidden_state[0] for encoded in inputs]
    outputs = {
        "mean": torch.stack([rows.mean(0) for rows in states]),
        "cls": torch.stack([rows[0] for rows in states]),
        "tokens": torch.cat(states[:3]),
    }
    digest = hashlib.sha256(adapter.read_bytes() if adapter else b"").hexdigest()
    halves = {key: value.half() for key, value in outputs.items()}
    save_file(halves, HERE / f"states-{name}.safetensors", metadata={"adapter_sha256": digest})


def main() -> None:
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(
        pinned("repository"), revision=pinned("revision"), split_special_tokens=True
    )
    write_cases(tokenizer)
    toy = HERE / "toy.safetensors"
    write_toy_adapter(toy)
    write_states(tokenizer, "stock", None)
    for adapter in [toy, ROOT / "models/retrieval.safetensors"]:
        write_states(tokenizer, adapter.stem, adapter)


if __name__ == "__main__":
    main()
