"""The parameters that most change methods share, written once."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = {
    "{dates}": """
        Parameters
        ----------
        before
            The earlier cube, (y, x, band). The result lies on its pixels, where the two overlap.
        after
            The later cube, on any grid and bands.""",
    "{radius}": """
        radius
            Allow for misregistration of up to this many pixels, by symmetric local
            co-registration adjustment (Theiler and Wohlberg, 2012). The fit then uses the pixels
            that match best in a few strips, in place of a pass.""",
    "{sample}": """
        sample_size
            How many pixels the fit sees. Of a long cube, only evenly spaced rows are read.
        seed
            Picks the sample.""",
}


def documented(function: Function) -> Function:
    text = inspect.cleandoc(function.__doc__ or "")
    for mark, lines in _SHARED.items():
        text = text.replace(mark, inspect.cleandoc(lines))
    function.__doc__ = text
    return function
