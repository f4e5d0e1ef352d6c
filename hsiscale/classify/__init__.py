"""Classification."""

__all__: list[str] = []
