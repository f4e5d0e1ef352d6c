"""The features that a model computes for itself, so that it applies to a plain cube."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

import hsiscale
from hsiscale.cube.model import Model
from hsiscale.cube.options import check_choice
from hsiscale.engine import CubeLike, as_layers
from hsiscale.errors import InputError
from hsiscale.features.learning import knowing


@dataclass(frozen=True, eq=False)
class Feature(Model, public_name="classify.Feature"):
    """A call of one of `hs.features`, with the axes and scales that it `learned` in training."""

    name: str
    options: dict[str, Any]
    learned: dict[str, Any]

    @classmethod
    def of(cls, name: str, options: dict[str, Any], cube: xr.DataArray) -> Self:
        learned: dict[str, Any] = {}
        _call(name, options, learned, cube)
        return cls(name, options, learned)

    def transform(self, cube: CubeLike) -> xr.DataArray:
        """The features, as a cube.

        Parameters
        ----------
        cube
            The cube, (y, x, band).
        """
        return _call(self.name, self.options, dict(self.learned), cube)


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


def as_chain(features: Any, cube: xr.DataArray) -> tuple[Model, ...]:
    """From what `train` takes, one step or a list of them, fitted to the cube."""
    chain: list[Model] = []
    for step in features if isinstance(features, list | tuple) else [features]:
        if step is not None:
            cube = through(chain[-1:], cube)
            chain.append(_as_step(step, cube))
    return tuple(chain)


def through(chain: Sequence[Any], cube: xr.DataArray) -> xr.DataArray:
    for step in chain:
        cube = as_layers(step.transform(cube))
    return cube


def _call(
    name: str, options: dict[str, Any], learned: dict[str, Any], cube: CubeLike
) -> xr.DataArray:
    check_choice("feature", name, hsiscale.features.__all__)
    with knowing(learned):
        return getattr(hsiscale.features, name)(cube, **options)


def _as_step(step: Any, cube: xr.DataArray) -> Model:
    if isinstance(step, Model) and hasattr(step, "transform"):
        return step
    if isinstance(step, list | tuple) and step:
        return FeatureStack(tuple(as_chain(each, cube) for each in step))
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
    plain = {key: np.asarray(value).tolist() for key, value in options.items()}
    return Feature.of(name, plain, cube)
