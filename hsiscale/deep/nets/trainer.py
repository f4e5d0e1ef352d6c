"""The one trainer of every network that learns from labels."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from hsiscale.classify.estimators.base import ranks_in_class
from hsiscale.deep.examples import Cells, work
from hsiscale.deep.nets.base import Net
from hsiscale.deep.nets.descent import Descent, batches, reporting
from hsiscale.deep.nets.virtual import Augmentation

_BATCH_WORK, _MOST_CELLS = 24_000, 64
_LEVEL_SHARE = 0.7
_CHECKS, _PATIENCE = 12, 4
_CHECKED_BATCHES = 32
_SMOOTHING = 0.05


class Trainer:
    def __init__(
        self, net: Net, cells: Cells, darkness: np.ndarray | None, balance: float, device: str
    ) -> None:
        """`darkness` is what a spectrum of zeros is scaled to, or None for no augmentation."""
        self.net = net.to(device)
        self.values = torch.from_numpy(net.prepared(cells.values)).to(device)
        self.members = torch.from_numpy(cells.members).to(device)
        self.darkness = None if darkness is None else torch.from_numpy(darkness).to(device)
        sizes = self.members[self.members >= 0].bincount(minlength=net.classes).clamp(min=1)
        self.weights = sizes.float() ** -balance
        cost = work(cells.members.shape[1], net.window // 2)
        self.batch = min(max(_BATCH_WORK // cost, 1), _MOST_CELLS)

    def fit(
        self, epochs: int | None, rate: float, validation: float, seed: int, progress: bool
    ) -> np.ndarray:
        """Rows of the step, the loss, and the held-out loss and accuracy."""
        net, rounds = self.net, math.ceil(len(self.values) / self.batch)
        steps = max(net.steps if epochs is None else epochs * rounds, 2)
        level = int(_LEVEL_SHARE * steps)
        held_out = self._held_out(validation, seed)
        descent, checks = Descent(net.parameters(), net.decay), []
        lowest, best, waited, done = math.inf, None, 0, 0
        with reporting(steps, progress) as advance:

            def descend(losses: "_Losses", rates: np.ndarray) -> float:
                net.train()
                return float(
                    np.mean([(descent.step(losses.next(), r), advance())[0] for r in rates])
                )

            losses = _Losses(self, self.members.masked_fill(held_out >= 0, -1))
            rising = rate * np.minimum(np.arange(1, level + 1) / (0.05 * steps), 1)
            for rates in np.array_split(rising, min(_CHECKS, level)):
                loss, done = descend(losses, rates), done + len(rates)
                checks.append((done, loss, *self._scored(held_out)))
                if checks[-1][2] < lowest:
                    lowest, best, waited = checks[-1][2], copy.deepcopy(net.state_dict()), 0
                elif best and (waited := waited + 1) == _PATIENCE:
                    break
            if best:
                net.load_state_dict(best)
            falling = np.linspace(rate, 0, steps - level, endpoint=False)
            loss = descend(_Losses(self, self.members), falling)
        net.eval()
        return np.array([*checks, (done + len(falling), loss, np.nan, np.nan)])

    def loss(self, scores: Tensor, members: Tensor) -> Tensor:
        """The weighted sum, over (pixel, class) scores."""
        each = nn.functional.cross_entropy(
            scores, members, reduction="none", label_smoothing=_SMOOTHING
        )
        return each @ self.weights[members]

    def _held_out(self, share: float, seed: int) -> Tensor:
        """Like `members`, for at most this share of each class."""
        members = self.members.cpu().numpy().copy()
        known = members[members >= 0]
        is_held = ranks_in_class(known, seed) < (share * np.bincount(known)).astype(int)[known]
        members[members >= 0] = np.where(is_held, known, -1)
        return torch.from_numpy(members).to(self.members.device)

    @torch.no_grad()
    def _scored(self, members: Tensor) -> tuple[float, float]:
        if not len(cells := _occupied(members)):
            return np.nan, np.nan
        self.net.eval()
        cells = cells[:: math.ceil(len(cells) / (_CHECKED_BATCHES * self.batch))]
        scores = torch.cat([self.net.scores(self.values[part]) for part in cells.split(self.batch)])
        known = members[cells] >= 0
        scores, truth = scores[known], members[cells][known]
        loss = self.loss(scores, truth) / self.weights[truth].sum()
        return loss.item(), (scores.argmax(dim=1) == truth).float().mean().item()


class _Losses:
    """The losses of batch after batch of these labels."""

    def __init__(self, trainer: Trainer, members: Tensor) -> None:
        self.trainer, self.members, cells = trainer, members, _occupied(members)
        self.batches = batches(cells, trainer.batch)
        # Every label counts the same, whether its batch holds few or many.
        share = min(trainer.batch / len(cells), 1)
        self.usual = share * trainer.weights[members[members >= 0]].sum()
        self.augmented = None
        if trainer.darkness is not None:
            self.augmented = Augmentation(
                trainer.values, members, trainer.darkness, trainer.net.noise
            )

    def next(self) -> Tensor:
        trainer, cells = self.trainer, next(self.batches)
        values, members = trainer.values[cells], self.members[cells]
        if self.augmented:
            values, members = self.augmented(values, members)
        known = members >= 0
        return trainer.loss(trainer.net.scores(values)[known], members[known]) / self.usual


def _occupied(members: Tensor) -> Tensor:
    return (members >= 0).flatten(1).any(dim=1).nonzero()[:, 0]
