"""What features learn from a whole cube, which a classifier must apply to every other cube too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_known: ContextVar[dict[str, Any] | None] = ContextVar("known", default=None)


@contextmanager
def knowing(known: dict[str, Any]) -> Iterator[None]:
    """One feature takes from `known` what it would learn, and adds to it whatever is lacking."""
    token = _known.set(known)
    try:
        yield
    finally:
        _known.reset(token)


def learned(name: str, learn: Callable[[], Value]) -> Value:
    """A model or an array. Saved classifiers hold it under this name."""
    if (known := _known.get()) is None:
        return learn()
    if name not in known:
        known[name] = learn()
    return known[name]
