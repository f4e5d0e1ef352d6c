"""Augmentation, and the virtual samples of Chen et al. (2016)."""

import torch
from torch import Tensor

_GAIN = 0.05  # its standard deviation, unless that would shift the input by more than its noise
_BLANKED = 0.25  # of the cells


class Augmentation:
    def __init__(self, values: Tensor, members: Tensor, darkness: Tensor, noise: float) -> None:
        """Mixtures are made with the labelled pixels of these cells."""
        self.darkness, self.noise = darkness, noise
        self.gain = min(_GAIN, noise / max(darkness.square().mean().sqrt().item(), 1e-9))
        self.radius = (values.shape[1] - members.shape[1]) // 2
        known, order = members[members >= 0].sort(stable=True)
        self.spectra = self._middles(values)[members >= 0][order, : len(darkness)]
        self.sizes = known.bincount()
        self.starts = self.sizes.cumsum(0) - self.sizes

    def __call__(self, values: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        """Changes the arguments. Channels that the network made for itself get no noise."""
        spectra, place = values[..., : len(self.darkness)], values.device
        has_data = spectra.any(dim=3)
        self._mix(self._middles(spectra), members)
        gains = self.gain * torch.randn(len(values), 1, 1, 1, device=place)
        spectra += gains * (spectra - self.darkness)
        spectra += self.noise * torch.randn(spectra.shape, device=place)
        if values.shape[1] == 1:
            return values, members
        has_data &= ~self._strips(len(values), values.shape[1], place)[..., None]
        values *= has_data[..., None]
        members.masked_fill_(~self._middles(has_data), -1)
        turn, mirror = divmod(int(torch.randint(8, ())), 2)
        values, members = (each.rot90(turn, (1, 2)) for each in (values, members))
        return (values.flip(2) if mirror else values).contiguous(), members.flip(
            2
        ) if mirror else members

    def _middles(self, cells: Tensor) -> Tensor:
        middle = slice(self.radius, cells.shape[1] - self.radius)
        return cells[:, middle, middle]

    def _mix(self, spectra: Tensor, members: Tensor) -> None:
        """Half of the labelled pixels take in up to half of another of their class."""
        known = members >= 0
        own = members[known]
        picks, shares = torch.rand(2, len(own), device=own.device)
        others = self.spectra[self.starts[own] + (picks.double() * self.sizes[own]).long()]
        spectra[known] = spectra[known].lerp(others, (shares[:, None] - 0.5).clamp(min=0))

    def _strips(self, count: int, size: int, place: torch.device) -> Tensor:
        """(cell, row): rows to blank, mostly few, as a dead detector or a line's edge would."""
        chances, tops, heights = torch.rand(3, count, 1, device=place)
        below = torch.arange(size, device=place) - (tops * size).floor()
        return (chances < _BLANKED) & (below >= 0) & (below <= heights**2 * self.radius)
