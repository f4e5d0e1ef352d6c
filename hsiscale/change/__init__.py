"""Change detection between dates."""

__all__: list[str] = []
