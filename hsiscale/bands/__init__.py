"""Choosing real bands."""

__all__: list[str] = []
