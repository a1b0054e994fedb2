"""Fits the ranker, which weighs a candidate's features into the odds that it does the job.

The features come from the router itself (bench/explain_cases.c), on servers that the encoder never saw.
"""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from corpus import Row, is_held_out
from simulation import Case, Simulation
from torch import Tensor, nn
from torch.nn import functional

CANDIDATES, UNITS, MEMBERS = 12, 12, 4
# Evidence that can only speak for a tool, or only against it. Holding the ranker to that keeps it sane on
# catalogs unlike the training ones. The remaining features describe the situation and may act either way.
FOR = ("cosine", "alignment", "bm25", "covered", "in_name", "is_server")
AGAINST = ("is_other", "not_in_tool", "not_in_server", "chat", "vague")


@dataclass
class Examples:
    names: list[str]
    features: Tensor  # [searches, CANDIDATES, features]
    present: Tensor  # [searches, CANDIDATES]
    gold: Tensor  # the right candidate; -1 if nothing fits
    kinds: list[str]
    checking: Tensor  # which searches are kept out of the validation fit


def explain(program: Path, simulation: Simulation) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        catalog, cases = Path(folder, "catalog.json"), Path(folder, "cases.jsonl")
        catalog.write_text(json.dumps(simulation.catalog))
        queries = [{"request": c.request} | ({"steps": c.steps} if c.steps else {}) for c in simulation.cases]
        cases.write_text("\n".join(map(json.dumps, queries)))
        output = subprocess.run([program, catalog, cases], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line)["explanation"] for line in output.splitlines()]


def labelled_searches(case: Case, searches: list[Row]) -> list[tuple[Row, str | None]]:
    """A search is only used if it is clear which tool, if any, it should find."""
    if case.spans:
        held = [[g for g, span in zip(case.golds, case.spans, strict=True) if span[2:-2] in s["text"]] for s in searches]
        return [(search, golds[0]) for search, golds in zip(searches, held, strict=True) if len(golds) == 1]
    golds: list[str | None] = [*case.golds] or [None]
    return list(zip(searches, golds, strict=True)) if len(searches) == len(golds) else []


def gather(program: Path, simulations: list[Simulation]) -> Examples:
    names: list[str] = []
    features, golds, kinds, checking = [], [], [], []
    for simulation in simulations:
        for case, explanation in zip(simulation.cases, explain(program, simulation), strict=True):
            for search, gold in labelled_searches(case, explanation["searches"]):
                ranked = sorted(search["candidates"], key=lambda row: (-row["retrieval"], row["tool_id"]))
                rows = [row for row in ranked if row["tool_id"] not in case.unsure][:CANDIDATES]
                ids = [row["tool_id"] for row in rows]
                if rows and (gold is None or gold in ids):
                    names = list(rows[0]["features"])
                    features.append(torch.tensor([list(row["features"].values()) for row in rows]))
                    golds.append(-1 if gold is None else ids.index(gold))
                    kinds.append(case.kind)
                    checking.append(is_held_out("ranker" + case.source))
    present = torch.arange(CANDIDATES) < torch.tensor([len(rows) for rows in features])[:, None]
    padded = nn.utils.rnn.pad_sequence(features, batch_first=True)
    return Examples(names, padded, present, torch.tensor(golds), kinds, torch.tensor(checking))


class Ranker(nn.Module):
    """A linear part and one hidden layer. Half of the units raise the fit and half lower it."""

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self.signs = torch.tensor([name.endswith(FOR) - name.endswith(AGAINST) for name in names])
        self.outputs = torch.tensor([1.0, -1.0]).repeat(UNITS // 2)
        self.direct, self.hidden = nn.Linear(len(names), 1), nn.Linear(len(names), UNITS)

    def forward(self, features: Tensor) -> Tensor:
        fit: Tensor = self.direct(features)[..., 0] + self.hidden(features).relu() @ self.outputs
        return fit

    @torch.no_grad()
    def keep_signs(self) -> None:
        self.direct.weight[self.direct.weight * self.signs < 0] = 0
        self.hidden.weight[self.hidden.weight * self.signs * self.outputs[:, None] < 0] = 0


def loss_of(fits: Tensor, gold: Tensor, refusal_weight: Tensor) -> Tensor:
    """As in the encoder's training, each served search is also shown with its tool taken away."""
    logits = functional.pad(fits, (1, 0))
    chosen = functional.cross_entropy(logits, gold + 1, reduction="none")
    without = logits.scatter(1, gold[:, None] + 1, -1e4)[:, 1:].logsumexp(1)
    return (chosen + (gold >= 0) * refusal_weight * functional.softplus(without)).mean()


def fit_member(examples: Examples, rows: Tensor) -> Row:
    """One ranker, as rows of weights, bias and output over the raw features."""
    seen = examples.features[examples.present]
    mean, spread = seen.mean(0), seen.std(0).clamp(min=0.15)
    features = (examples.features - mean) / spread
    refusal_weight = torch.tensor([0.15 if kind.startswith("step") else 0.05 for kind in examples.kinds])
    ranker, steps = Ranker(examples.names), 1200
    optimizer = torch.optim.Adam(ranker.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, steps)
    for _ in range(steps):
        batch = rows[torch.randint(len(rows), (256,))]
        fits = ranker(features[batch]).masked_fill(~examples.present[batch], -1e4)
        penalty = 2e-3 * ranker.hidden.weight.square().sum() + 1e-3 * ranker.direct.weight.square().sum()
        torch.autograd.backward(loss_of(fits, examples.gold[batch], refusal_weight[batch]) + penalty)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        ranker.keep_signs()

    def raw(layer: nn.Linear, outputs: Tensor) -> Tensor:
        weights = layer.weight / spread
        return torch.cat([weights, (layer.bias - weights @ mean)[:, None], outputs[:, None]], 1).detach()

    return {"direct": raw(ranker.direct, torch.ones(1))[0], "units": raw(ranker.hidden, ranker.outputs / MEMBERS)}


def fit(examples: Examples, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of a few rankers, which is one with all their units."""
    members = [fit_member(examples, rows) for _ in range(MEMBERS)]
    units = torch.cat([member["units"] for member in members])
    alive = units[:, :-2].abs().amax(1) > 0.01
    direct = torch.stack([member["direct"] for member in members]).mean(0)
    direct[-2] += units[~alive, -2].relu() @ units[~alive, -1]
    return direct, units[alive]


def report(examples: Examples, direct: Tensor, units: Tensor) -> None:
    features = functional.pad(examples.features, (0, 1), value=1)
    fits = features @ direct[:-1] + (features @ units[:, :-1].T).relu() @ units[:, -1]
    fits = fits.masked_fill(~examples.present, -1e4)
    right = torch.where(fits.logsumexp(1) > 0, fits.argmax(1), -1) == examples.gold
    for kind in sorted(set(examples.kinds)):
        rows = examples.checking & torch.tensor([other == kind for other in examples.kinds])
        print(f"  {kind}: {right[rows].float().mean():.3f} of {int(rows.sum())}")


def train(examples: Examples, out: Path, seed: int) -> None:
    torch.manual_seed(seed)
    print("searches decided rightly, on servers that neither the encoder nor the ranker saw:")
    report(examples, *fit(examples, (~examples.checking).nonzero()[:, 0]))
    direct, units = fit(examples, torch.arange(len(examples.gold)))
    lines = [json.dumps([round(value, 4) for value in row]) for row in [direct.tolist(), *units.tolist()]]
    body = ",\n".join(lines[1:])
    out.write_text(f'{{"features": {json.dumps(examples.names)},\n"direct": {lines[0]},\n"units": [\n{body}\n]}}\n')
