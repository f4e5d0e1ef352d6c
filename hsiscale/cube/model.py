"""The base of everything that is learned from a cube."""

from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from hsiscale.cube.display import displayed


@displayed
@dataclass(frozen=True, eq=False)
class Model:
    """An immutable dataclass of arrays, JSON values and other such dataclasses.

    That is all `hs.save` needs: it stores the fields, and the class's public name.
    """

    public_name: ClassVar[str]

    def __init_subclass__(cls, public_name: str) -> None:
        cls.public_name = public_name
        # Unless the subclass has it as its own, `dataclass` puts in one that prints every array.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(each.name for each in fields(self))}>"

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False
