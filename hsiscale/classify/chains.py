"""The features that a model computes for itself, so that it applies to a plain cube."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import hsiscale
from hsiscale.cube.model import Model
from hsiscale.cube.options import check_choice
from hsiscale.engine import CubeLike, as_layers
from hsiscale.errors import InputError


@dataclass(frozen=True, eq=False)
class Feature(Model, public_name="classify.Feature"):
    """A call of one of `hs.features`, by name and with plain options, which can be saved."""

    name: str
    options: dict[str, Any]

    def transform(self, cube: CubeLike) -> xr.DataArray:
        """The features, as a cube.

        Parameters
        ----------
        cube
            The cube, (y, x, band).
        """
        check_choice("feature", self.name, hsiscale.features.__all__)
        return getattr(hsiscale.features, self.name)(cube, **self.options)


@dataclass(frozen=True, eq=False)
class FeatureStack(Model, public_name="classify.FeatureStack"):
    """Chains of features of one cube, side by side. An empty chain is the cube itself."""

    chains: tuple[tuple[Model, ...], ...]

    def transform(self, cube: CubeLike) -> xr.DataArray:
        """The features of all chains, as one cube.

        Parameters
        ----------
        cube
            The cube, (y, x, band).
        """
        return hsiscale.features.stack([through(chain, as_layers(cube)) for chain in self.chains])


def as_chain(features: Any) -> tuple[Model, ...]:
    """From what `train` takes: one step, or a list of them."""
    listed = features if isinstance(features, list | tuple) else [features]
    return tuple(_as_step(step) for step in listed if step is not None)


def through(chain: Sequence[Any], cube: xr.DataArray) -> xr.DataArray:
    for step in chain:
        cube = as_layers(step.transform(cube))
    return cube


def _as_step(step: Any) -> Model:
    if isinstance(step, Model) and hasattr(step, "transform"):
        return step
    if isinstance(step, list | tuple) and step:
        return FeatureStack(tuple(map(as_chain, step)))
    function, options = (step.func, step.keywords) if isinstance(step, partial) else (step, {})
    name = step if isinstance(step, str) else getattr(function, "__name__", "")
    is_ours = name and getattr(hsiscale.features, name, None) is function
    if not (isinstance(step, str) or is_ours) or (isinstance(step, partial) and step.args):
        raise InputError(
            "a feature is a fitted model with a transform, or one of hs.features with any options "
            f"given by functools.partial, not {step!r:.80}."
        )
    if any(np.ndim(value) > 1 for value in options.values()):
        raise InputError(
            f"{name} is given an image, which the model could not use on another cube."
        )
    return Feature(name, {key: np.asarray(value).tolist() for key, value in options.items()})
