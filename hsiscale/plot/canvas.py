"""What all plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


def axes_for(ax: Axes | None, size: tuple[float, float] = (7, 4.5)) -> Axes:
    return plt.subplots(figsize=size, layout="compressed")[1] if ax is None else ax


def literal(text: object) -> str:
    """A name from a file, which matplotlib would read as a formula if it held dollar signs."""
    return str(text).replace("$", r"\$")
