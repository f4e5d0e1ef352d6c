"""A long thin line is cut into strips, which stand side by side like a newspaper's columns."""

import math

from PIL import Image

_LONGEST = 5  # times its width, for an image that is left whole
_GAP = 6


def strips(image: Image.Image, shape: float = 2) -> dict[int, Image.Image]:
    """By the row, or the column, at which each starts. Together they are `shape` times as wide."""
    short, long = sorted(image.size)
    is_upright = image.height > image.width
    count = round(math.sqrt(long / short * (shape if is_upright else 1 / shape)))
    length = math.ceil(long / count) if long > _LONGEST * short else long
    boxes = {start: (start, min(start + length, long)) for start in range(0, long, length)}
    return {
        start: image.crop((0, first, short, last) if is_upright else (first, 0, last, short))
        for start, (first, last) in boxes.items()
    }


def folded(image: Image.Image, shape: float = 2) -> tuple[Image.Image, dict[int, int]]:
    """The strips as one image, and where across it lies the middle of each."""
    parts, across = strips(image.convert("RGBA"), shape), int(image.height <= image.width)
    size = list(parts[0].size)
    pitch = size[across] + _GAP
    size[across] = pitch * len(parts) - _GAP
    sheet = Image.new("RGBA", (size[0], size[1]))
    for index, part in enumerate(parts.values()):
        sheet.paste(part, (0, index * pitch) if across else (index * pitch, 0))
    return sheet, {start: k * pitch + (pitch - _GAP) // 2 for k, start in enumerate(parts)}
