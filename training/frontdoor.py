"""Trains the front door's local classifier, models/frontdoor.safetensors, on the retrieval encoder's states.

- The Reader (door_reader.py) gives the probability of each default preset, of a question about our own data,
  of a request for a change, and of work that teams add presets for.
- The Memory (door_memory.py) recalls the sources and presets that served similar requests.
- Two Scorers (door_scorers.py) weigh a team's added presets and a caller's sources against the Reader.
"""

import hashlib
from functools import partial
from pathlib import Path

import door_data
import door_reader
import door_scorers
import torch
from door_reader import Text
from door_space import Space
from safetensors.torch import save_file

from encoder import Encoder

ROOT = Path(__file__).resolve().parent.parent
ADAPTER = ROOT / "models/retrieval.safetensors"
OUTPUT = ROOT / "models/frontdoor.safetensors"
SEED, TOKENS = 0, 96
PROBE = "which of our services had the most incidents last month?"
SINGLE = ("grams", "terms", "memory.owners", "source.units", "preset.units")  # too fine for half precision


@torch.no_grad()
def encode(encoder: Encoder, texts: list[str]) -> list[Text]:
    result = []
    for at in range(0, len(texts), 256):
        tokens = encoder.tokenize(texts[at : at + 256], TOKENS)
        for text, each, states in zip(texts[at:], tokens, encoder(tokens).states, strict=False):
            result.append(Text(text, each.ids, states[: len(each.ids)].clone()))
    return result


def as_stored(name: str, tensor: torch.Tensor) -> torch.Tensor:
    if name in SINGLE:
        return tensor.float()
    return tensor if tensor.dtype == torch.int8 else tensor.half()


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    data, read = door_data.load(), partial(encode, Encoder().restore(ADAPTER))
    requests = read([example.request for example in data.examples])
    twice = [example for example in data.examples if example.origin != "tools"]
    restyled = read([door_data.restyle(example.request) for example in twice])

    tensors, chances = door_reader.fit(data.examples + twice, requests + restyled)
    tensors |= door_scorers.fit(Space(data, requests, chances[: len(requests)], read), SEED)
    tensors["probe"] = read([PROBE])[0].vector
    stored = {name: as_stored(name, tensor).detach().contiguous() for name, tensor in tensors.items()}
    # The hash is base/hash.h's, and a test compares it with the adapter's.
    adapter = hashlib.blake2b(ADAPTER.read_bytes(), digest_size=16).hexdigest()
    save_file(stored, OUTPUT, {"adapter": adapter, "probe": PROBE})


if __name__ == "__main__":
    main()
