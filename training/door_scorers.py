"""Scores what training cannot know: a caller's sources, and the presets that a team adds.

Each is compared with the request in a few ways that hold for any topic, and a small network turns those
features into a logit. It learns from invented teams, drawn from one fold at a time. What the Reader and the
Memory say of a request comes from the other folds, so the network trusts them no more than it should.
src/frontdoor/source_scores.c and preset_scores.c compute the same features, in the same order.
"""

import random
from collections import Counter
from dataclasses import dataclass

import torch
from door_data import FOLDS, GENERAL, OWN_DATA, RESEARCH, UNKNOWN
from door_memory import unit
from door_reader import ADDED, CHANGE, Text
from door_space import ABSENT, Space, spaced, vectors
from torch import Tensor, nn
from torch.nn import functional

from encoder import WIDTH

HIDDEN, SLOTS = 32, 12  # a Scorer's units; the most sources or added presets of an invented team
TEAMS, MEMBERS = 600, 3  # the teams that are invented, and the Scorers that are averaged
# Of the teams, those whose sources, and whose presets, are one organisation's. With more of the first, the
# Scorer doubts even a plain match.
KIN_SOURCES, KIN_PRESETS = 0.25, 0.5
SLIGHT = (
    0.03  # the Reader is not trained on public sources' questions, so its finer doubts would give them away
)
# Raises an added preset's logit. It is set on tests/suite/front-door, so that added and default presets get
# about the same share of their own requests.
PRESET_LIFT = 0.7


@dataclass
class Contests:
    """Requests, each with the rivals for it. The fixed ones come first, and a Scorer scores the rest."""

    fixed: Tensor  # [requests, fixed rivals]: logits
    features: Tensor  # [requests, SLOTS, features]
    present: Tensor  # [requests, SLOTS]
    answers: Tensor

    @staticmethod
    def of(fixed: Tensor, features: list[Tensor], answers: list[int]) -> "Contests":
        """Each feature broadcasts to [requests, rivals]."""
        stacked = torch.stack(torch.broadcast_tensors(*features), -1)
        present = (torch.arange(SLOTS) < stacked.shape[1]).expand(len(stacked), -1)
        padded = functional.pad(stacked, (0, 0, 0, SLOTS - stacked.shape[1]))
        return Contests(fixed, padded, present, torch.tensor(answers))

    @staticmethod
    def join(parts: list["Contests"]) -> "Contests":
        return Contests(
            *(torch.cat(column) for column in zip(*(vars(p).values() for p in parts), strict=True))
        )


class Scorer(nn.Module):
    def __init__(self, contests: Contests) -> None:
        super().__init__()
        seen = contests.features[contests.present]
        self.mean, self.spread = seen.mean(0), seen.std(0)
        self.hidden, self.out = nn.Linear(len(self.mean), HIDDEN), nn.Linear(HIDDEN, 1)

    def forward(self, contests: Contests, rows: Tensor | slice = slice(None)) -> Tensor:
        logits = self.out(self.hidden((contests.features[rows] - self.mean) / self.spread).relu())[..., 0]
        return torch.cat([contests.fixed[rows], logits.masked_fill(~contests.present[rows], ABSENT)], 1)

    def fit(self, contests: Contests, steps: int = 2000) -> "Scorer":
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, steps)
        for _ in range(steps):
            rows = torch.randint(len(contests.answers), (256,))
            optimiser.zero_grad()
            functional.cross_entropy(self(contests, rows), contests.answers[rows]).backward()
            optimiser.step()
            schedule.step()
        return self.requires_grad_(False)

    def units(self) -> Tensor:
        """A row for each: its weights with the scaling folded in, its bias, and its part in the logit."""
        weight = self.hidden.weight / self.spread
        bias = self.hidden.bias - weight @ self.mean
        return torch.cat([weight, bias[:, None], self.out.weight.T / MEMBERS], 1)


def draw_unlike(pool: list[int], count: int, alike: Tensor, rng: random.Random) -> list[int]:
    """No two are so alike that either would be a right answer."""
    drawn: list[int] = []
    for each in rng.sample(pool, len(pool)):
        if len(drawn) < count and not alike[each, drawn].any():
            drawn.append(each)
    return drawn


def likeness(space: Space, first: int, count: int, share: float) -> Tensor:
    """Marks that share of the pairs of sources or presets, by what they say and what is asked of them."""
    both = space.memory.values[first : first + count]
    return both @ both.T >= (both @ both.T).quantile(1 - share)


@dataclass
class Listed:
    """A source as one team has it."""

    name: str
    text: Text  # its name, and its head if it has one
    headed: bool
    tools: Tensor
    tool_terms: list[set[int]]


def source_contests(space: Space, rows: list[int], listed: list[Listed], answers: list[int]) -> Contests:
    """The fixed rivals are `general`, which also gets the data that no source has, and `research`."""
    shares = functional.normalize(space.chances[rows][:, [GENERAL, RESEARCH, OWN_DATA]], p=1, dim=1)
    asked = space.asked[rows]
    texts, centres = vectors([s.text for s in listed]), unit(torch.stack([s.tools.sum(0) for s in listed]))
    tooled = torch.tensor([float(len(s.tools) > 0) for s in listed])
    said, offered = space.about(texts), space.about(centres) * tooled[:, None]
    best = [
        (space.vectors[rows] @ s.tools.T).amax(1) if len(s.tools) else torch.zeros(len(rows)) for s in listed
    ]
    words, names = [spaced(space.requests[row].text) for row in rows], [spaced(s.name) for s in listed]
    heads = [space.terms[s.text.text] for s in listed]
    vocabularies = [head.union(*s.tool_terms) for head, s in zip(heads, listed, strict=True)]
    users = Counter(term for vocabulary in vocabularies for term in vocabulary)
    features = [
        space.shared(rows, heads),
        torch.stack([space.shared(rows, [set(), *s.tool_terms]).amax(1) for s in listed], 1),
        space.coverage(rows, vocabularies),
        space.shared(rows, [{term for term in each if users[term] == 1} for each in vocabularies]),
        asked @ said.T,
        space.kinship(rows, said),
        space.aligned(rows, [space.directions(s.text) for s in listed]),
        torch.stack(best, 1),
        asked @ offered.T,
        space.kinship(rows, offered),
        torch.tensor([[float(name in each) for name in names] for each in words]),
        torch.tensor([float(s.headed) for s in listed]),
        tooled,
        (said * offered).sum(1),
        *(shares + SLIGHT).log().T[..., None],
        space.public[space.data.examples[rows[0]].fold](unit(texts + centres))[:, 0].sigmoid(),
    ]
    return Contests.of(torch.stack([shares[:, 0] + shares[:, 2], shares[:, 1]], 1).log(), features, answers)


def draw_sources(space: Space, rng: random.Random) -> Contests:
    data, parts = space.data, []
    alike = likeness(space, 0, len(data.sources), 0.05)
    written: list[list[int]] = [[] for _ in data.sources]
    for row, example in enumerate(data.examples):
        if example.source is not None:
            written[example.source].append(row)

    def as_listed(source: int, others: list[int]) -> Listed:
        """With a head, usage notes or neither; and with its tools, none, or many more. Beside a head, the
        tools may also say little or nothing of the data, as a warehouse's do."""
        texts, owners = [rng.choice([space.heads, space.topical]), space.notes, space.names], [source]
        tooled = bool(data.sources[source].tools)
        kind = rng.choices(range(3), (5, 2, 3) if tooled else (19, 0, 1))[0]
        if kind != 1 and rng.random() < 0.1:
            owners = []
        elif kind == 0 and rng.random() < 0.2:
            owners = others[:1]
        elif tooled and rng.random() < 0.1:
            owners += others
        tools = torch.cat([torch.zeros(0, WIDTH), *(space.tools[owner] for owner in owners)])
        terms = [space.terms[tool] for owner in owners for tool in data.sources[owner].tools]
        if kind == 0 and terms and rng.random() < 0.3:
            at = rng.randrange(len(terms))
            tools, terms = tools[at : at + 1], terms[at : at + 1]
        return Listed(data.sources[source].name, texts[kind][source], kind != 2, tools, terms)

    for fold in range(FOLDS):
        pool = [number for number, source in enumerate(data.sources) if source.fold == fold]
        groups = sorted(group for group in {data.sources[n].group for n in pool} if group is not None)
        plain = [r for r in space.rows(fold, (GENERAL, RESEARCH)) if data.examples[r].source is None]
        for _ in range(TEAMS // FOLDS):
            count = rng.randint(1, SLOTS)
            # One organisation's sources share its words, and so are the hardest to tell apart.
            group = rng.choice(groups) if rng.random() < KIN_SOURCES else None
            kin = [number for number in pool if data.sources[number].group == group]
            if group is None:
                drawn = draw_unlike(kin, count + 6, alike, rng)
            else:
                count = min(count, len(kin) - 1)
                drawn = rng.sample(kin, len(kin)) + rng.sample(sorted(set(pool) - set(kin)), 5)
                drawn = drawn[: count + 6]
            team, lacking, spare = drawn[:count], drawn[count : count + 3], drawn[count + 3 :]
            rows = rng.sample(own := [r for s in team for r in written[s]], min(len(own), 70))
            unserved = [r for s in lacking for r in written[s] if data.examples[r].need != UNKNOWN]
            rows += rng.sample(unserved, min(len(unserved), 2 + len(rows) // 16)) + rng.sample(plain, 24)
            # A public source may well answer a web question that was not written for it.
            public = space.memory.values[[s for s in team if data.sources[s].public]]
            near = ((space.asked[rows] + space.recalled[rows] @ space.memory.values) @ public.T > 0.35).any(1)
            rows = [r for r, n in zip(rows, near, strict=True) if data.examples[r].source in team or not n]
            answers = [
                2 + team.index(e.source) if e.answered and e.source in team else int(e.label == RESEARCH)
                for e in (data.examples[row] for row in rows)
            ]
            parts.append(source_contests(space, rows, [as_listed(s, spare) for s in team], answers))
    return Contests.join(parts)


@dataclass
class Added:
    """A preset as one team has it."""

    description: Text
    examples: list[int]
    writes: bool


def preset_contests(space: Space, rows: list[int], table: list[Added], answers: list[int]) -> Contests:
    """The one fixed rival stands for the default presets and the sources."""
    asked, chances = space.asked[rows], space.chances[rows]
    said = space.about(vectors([p.description for p in table]))
    shown = [space.asked[p.examples] for p in table]
    sums = torch.stack([2 * own + examples.sum(0) for own, examples in zip(said, shown, strict=True)])
    counts = torch.tensor([float(len(p.examples)) for p in table])
    tokens = [
        torch.cat([space.directions(p.description), *(space.tokens[r] for r in p.examples)]) for p in table
    ]
    usual = torch.stack([space.chances[p.examples].sum(0) for p in table]) / counts.clamp(min=1)[:, None]
    described = [space.terms[p.description.text] for p in table]
    vocabularies = [
        terms.union(*(space.terms[space.requests[r].text] for r in p.examples))
        for terms, p in zip(described, table, strict=True)
    ]
    features = [
        1 / (1 + counts),
        space.shared(rows, described),
        space.coverage(rows, vocabularies),
        asked @ said.T,
        space.kinship(rows, unit(sums)),
        space.aligned(rows, tokens),
        asked @ unit(sums).T,
        torch.stack([(asked @ e.T).amax(1) if len(e) else torch.zeros(len(rows)) for e in shown], 1),
        sums.norm(dim=1) / (2 + counts),
        chances[:, :CHANGE].sqrt() @ usual[:, :CHANGE].sqrt().T,
        usual[:, CHANGE],
        usual[:, ADDED],
        torch.tensor([float(p.writes) for p in table]),
        *chances.T[..., None],
        (asked @ space.typical.T).amax(1, keepdim=True),
        (asked @ space.typical.T * chances[:, :CHANGE]).sum(1, keepdim=True),
    ]
    return Contests.of(torch.zeros(len(rows), 1), features, answers)


def draw_presets(space: Space, rng: random.Random) -> Contests:
    data, parts = space.data, []
    alike = likeness(space, len(data.sources), len(data.presets), 0.04)
    for fold in range(FOLDS):
        pool = [number for number, preset in enumerate(data.presets) if preset.fold == fold]
        by_label = [space.rows(fold, (label,)) for label in range(OWN_DATA + 1)]
        groups = sorted(group for group in {data.presets[p].group for p in pool} if group is not None)
        own, near, close = {}, {}, {}
        for p in pool:
            written = [row for row, example in enumerate(data.examples) if example.preset == p]
            own[p] = [row for row in written if data.examples[row].label == UNKNOWN]
            near[p] = [row for row in written if row not in own[p]]
            # The nearest that are surely not its own. Drafts and the web overlap with most that only read.
            unsure = data.presets[p].overlaps + [GENERAL, RESEARCH] * (not data.presets[p].writes)
            centre = space.asked[own[p]].mean(0)
            close[p] = [
                rows[at]
                for label, rows in enumerate(by_label)
                if label not in unsure
                for at in (space.asked[rows] @ centre).topk(12 if label == OWN_DATA else 6)[1]
            ]
        for _ in range(TEAMS // FOLDS):
            table, rows, answers = [], [], []
            usual = rng.choice([0, 0, 1, 2, 3, 5, 5, 5, 8])
            # An organisation's presets share their topics with its sources and its code.
            group = rng.choice(groups) if rng.random() < KIN_PRESETS else None
            kin = [p for p in pool if data.presets[p].group == group]
            drawn = draw_unlike(pool, rng.randint(1, 8), alike, rng) if group is None else kin
            for slot, p in enumerate(drawn):
                count, order = (
                    usual if rng.random() < 0.8 else rng.randint(0, 8),
                    rng.sample(own[p], len(own[p])),
                )
                table.append(Added(rng.choice(space.descriptions[p]), order[:count], data.presets[p].writes))
                others = rng.sample(near[p], 1) + rng.sample(close[p], 2)
                rows += order[-4:] + others
                answers += [1 + slot] * 4 + [0] * len(others)
            ours = [[r for r in each if data.examples[r].group == group] for each in by_label]
            everyday = by_label if group is None or not all(ours) else ours + [ours[OWN_DATA]] * 2
            rows += [rng.choice(rng.choice(everyday)) for _ in range(6 + 2 * len(table))]
            parts.append(preset_contests(space, rows, table, answers + [0] * (len(rows) - len(answers))))
    return Contests.join(parts)


def report_sources(logits: Tensor, contests: Contests) -> None:
    chances, best = logits.softmax(1)[:, 2:].max(1)
    right = best + 2 == contests.answers
    for bar in (0.5, 0.6, 0.7, 0.8):
        named = chances >= bar
        print(
            f"naming a source from {bar}: {right[named].float().mean():.3f} of those named are right,",
            f"and {(right & named)[contests.answers > 1].float().mean():.3f} of those that answer are named",
        )


def report_presets(logits: Tensor, contests: Contests) -> None:
    right, added = logits.argmax(1) == contests.answers, contests.answers > 0
    examples = 1 / contests.features[torch.arange(len(right)), (contests.answers - 1).clamp(min=0), 0] - 1
    for count in (0, 5):
        reached = right[added & (examples.round() == count)].float().mean()
        print(f"added presets with {count} examples: {reached:.3f}")
    print(f"other requests left alone: {right[~added].float().mean():.3f}")


def fit(space: Space, seed: int) -> dict[str, Tensor]:
    tensors, rng = space.tensors(), random.Random(seed)
    for name, draw, report in (
        ("source", draw_sources, report_sources),
        ("preset", draw_presets, report_presets),
    ):
        contests = draw(space, rng)
        scorers = [Scorer(contests).fit(contests) for _ in range(MEMBERS)]
        report(torch.stack([scorer(contests) for scorer in scorers]).mean(0), contests)
        tensors[f"{name}.units"] = torch.cat([scorer.units() for scorer in scorers])
        tensors[f"{name}.bias"] = torch.stack([scorer.out.bias for scorer in scorers]).mean(0)
    tensors["preset.bias"] += PRESET_LIFT
    return tensors
