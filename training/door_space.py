"""The front door's texts as the encoder has them, and the comparisons that the Scorers read."""

import math
import random
import re
from collections import Counter
from collections.abc import Callable

import torch
from door_data import FOLDS, OWN_DATA, UNKNOWN, Data, terms_of
from door_memory import Memory, unit
from door_reader import Text
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from encoder import WIDTH

ABSENT = -1e4

Encode = Callable[[list[str]], list[Text]]


def vectors(texts: list[Text]) -> Tensor:
    return torch.stack([text.vector for text in texts])


def spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.lower())) + " "


def with_topics(data: Data, source: int, rng: random.Random) -> str:
    """A head that lists what some of its questions are about. The written ones avoid their head's words, and
    people's do not, so without this a shared word would count for too little."""
    asked = [e.request for e in data.examples if e.source == source and e.answered]
    topics = []
    for request in rng.sample(asked, 3):
        words = [word for word in spaced(request).split() if word.isalpha() and word not in data.common_words]
        start = rng.randrange(max(len(words) - 1, 1))
        topics.append(" ".join(words[start : start + rng.choice([2, 2, 3])]))
    return f"{data.sources[source].head[:200].rstrip('.')}, {', '.join(filter(None, topics))}."


class Space:
    """All the texts, and the ways to compare them."""

    def __init__(self, data: Data, requests: list[Text], chances: Tensor, encode: Encode) -> None:
        self.data, self.requests, self.chances = data, requests, chances
        sources, rng = data.sources, random.Random(0)
        self.heads = encode([f"{s.name}: {s.head}" for s in sources])
        self.topical = encode([f"{s.name}: {with_topics(data, at, rng)}" for at, s in enumerate(sources)])
        self.notes = encode([f"{s.name}: {rng.choice(data.usage_notes)}" for s in sources])
        self.names = encode([s.name for s in sources])
        self.tools = [vectors(encode(s.tools)) if s.tools else torch.zeros(0, WIDTH) for s in sources]
        self.descriptions = [encode([f"{p.name}: {d}" for d in p.descriptions]) for p in data.presets]
        texts = requests + self.heads + self.topical + self.notes + self.names
        texts += [text for descriptions in self.descriptions for text in descriptions]
        self.terms = terms_of([text.text for text in texts] + [tool for s in sources for tool in s.tools])
        counts = Counter(term for terms in self.terms.values() for term in terms)
        self.rarity = {
            t: (1 - math.log(n / 2) / math.log(len(self.terms))) ** 2 for t, n in counts.items() if n > 2
        }

        owners = {row: e.source for row, e in enumerate(data.examples) if e.answered}
        for row, example in enumerate(data.examples):
            if example.preset is not None and example.label == UNKNOWN:
                owners[row] = len(sources) + example.preset
        self.remembered, self.owners = torch.tensor(list(owners)), torch.tensor(list(owners.values()))
        said = unit(
            torch.stack([h.vector + unit(t.sum(0)) for h, t in zip(self.heads, self.tools, strict=True)])
        )
        said = torch.cat([said, unit(torch.stack([vectors(d).sum(0) for d in self.descriptions]))])
        self.vectors = vectors(requests)
        self.centres = torch.stack([self.vectors[self.remembered].mean(0), said.mean(0)])
        self.token_centre = torch.stack([requests[row].states.mean(0) for row in owners]).mean(0)
        self.asked = unit(self.vectors - self.centres[0])
        needs = torch.tensor([example.need for example in data.examples])
        self.typical = unit(torch.stack([self.asked[needs == need].mean(0) for need in range(OWN_DATA + 1)]))
        folds = torch.tensor([owner.fold for owner in sources] + [owner.fold for owner in data.presets])
        self.memory = Memory(self.asked[self.remembered], self.owners, self.about(said), folds)
        self.recalled = self.memory.recall(self.asked, torch.tensor([e.fold for e in data.examples]))
        self.tokens = [self.directions(text) for text in requests]
        self.focus = self.learn_focus()
        self.weights = [(tokens @ self.focus).softmax(0) for tokens in self.tokens]
        self.public = [self.learn_public(fold) for fold in range(FOLDS + 1)]  # the last leaves none out

    def about(self, vector: Tensor) -> Tensor:
        """A description's vector, less what all descriptions share."""
        return unit(vector - self.centres[1])

    def kinship(self, rows: list[int], said: Tensor) -> Tensor:
        return self.memory.kinship(self.recalled[rows], said, self.data.examples[rows[0]].fold)

    def directions(self, text: Text) -> Tensor:
        return unit(text.states[1:-1] - self.token_centre)

    def weight(self, terms: set[int]) -> float:
        return sum(self.rarity.get(term, 1) for term in terms)

    def shared(self, rows: list[int], others: list[set[int]]) -> Tensor:
        """[rows, others]: the weight of the words that they have in common."""
        ours = [self.terms[self.requests[row].text] for row in rows]
        return torch.tensor([[float(self.weight(terms & theirs)) for theirs in others] for terms in ours])

    def coverage(self, rows: list[int], others: list[set[int]]) -> Tensor:
        whole = torch.tensor([[1.0 + self.weight(self.terms[self.requests[row].text])] for row in rows])
        return self.shared(rows, others) / whole

    def nearest(self, rows: list[int], others: list[Tensor]) -> Tensor:
        """[rows, tokens, others]: each token's cosine with its counterpart among the other's tokens."""
        ours = [self.tokens[row] for row in rows]
        flat = torch.cat(ours)
        best = torch.stack([(flat @ theirs.T).amax(1) for theirs in others], 1).relu()
        return pad_sequence(list(best.split([len(tokens) for tokens in ours])), True)

    def aligned(self, rows: list[int], others: list[Tensor]) -> Tensor:
        weights = pad_sequence([self.weights[row] for row in rows], True)
        return (weights[:, None] @ self.nearest(rows, others))[:, 0]

    def learn_focus(self) -> Tensor:
        """Which of a request's tokens carry its topic."""
        said = [self.directions(text) for text in self.heads + [d[-1] for d in self.descriptions]]
        focus, scale = nn.Parameter(torch.zeros(WIDTH)), nn.Parameter(torch.tensor(10.0))
        optimiser = torch.optim.AdamW([focus, scale], 0.05)
        for _ in range(120):
            group = torch.randperm(len(said))[:16].sort()[0]
            chosen = torch.isin(self.owners, group)
            rows = self.remembered[chosen].tolist()
            tokens = pad_sequence([self.tokens[row] for row in rows], True)
            weights = (tokens @ focus).masked_fill(tokens[..., 0] == 0, ABSENT).softmax(1)
            logits = scale * (weights[:, None] @ self.nearest(rows, [said[i] for i in group]))[:, 0]
            optimiser.zero_grad()
            functional.cross_entropy(logits, torch.searchsorted(group, self.owners[chosen])).backward()
            optimiser.step()
        return focus.detach()

    def learn_public(self, left_out: int) -> nn.Linear:
        """Whether a source speaks of the outside world, from its text and its tools' centre together."""
        centres = unit(torch.stack([tools.sum(0) for tools in self.tools]))
        inputs = torch.cat(
            [vectors(self.heads), *(unit(vectors(t) + centres) for t in (self.heads, self.notes, self.names))]
        )
        wanted = torch.tensor([float(source.public) for source in self.data.sources] * 4)
        known = torch.tensor([source.fold != left_out for source in self.data.sources] * 4)
        inputs, wanted, layer = inputs[known], wanted[known], nn.Linear(WIDTH, 1)
        optimiser = torch.optim.Adam(layer.parameters(), 0.1, weight_decay=2e-4)
        for _ in range(200):
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(
                layer(inputs)[:, 0], wanted, pos_weight=1 / wanted.mean() - 1
            ).backward()
            optimiser.step()
        return layer.requires_grad_(False)

    def rows(self, fold: int, labels: tuple[int, ...]) -> list[int]:
        return [row for row, e in enumerate(self.data.examples) if e.fold == fold and e.need in labels]

    def tensors(self) -> dict[str, Tensor]:
        return self.memory.tensors() | {
            "centres": torch.cat([self.centres, self.token_centre[None]]),
            "typical": self.typical,
            "focus": self.focus,
            # Single precision holds half of a term's bits at a time.
            "terms": torch.tensor(
                [[*divmod(term, 1 << 16), rarity] for term, rarity in sorted(self.rarity.items())]
            ),
            "public.weight": self.public[-1].weight,
            "public.bias": self.public[-1].bias,
        }
