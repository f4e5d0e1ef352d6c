"""Reading a report back."""

import base64
import io
import re

import numpy as np
from PIL import Image

from tests.scenes import write_csv

NAMES = ["<script>alert(1)</script>", "'><img src=x onerror=alert(2)>", "$a^$ & {{ 7 * 7 }}", "_b"]


def pictures_in(folder):
    """The RGBA arrays of each section, by its title."""
    found = {}
    for section in (folder / "report.html").read_text().split("<section>")[1:]:
        files = (
            io.BytesIO(base64.b64decode(text)) for text in re.findall(r'base64,([^"]+)', section)
        )
        title = re.search(r">(.*)</h2>", section)[1]
        found[title] = [np.array(Image.open(file).convert("RGBA")) for file in files]
    return found


def library_with_odd_names(line, folder):
    return write_csv(
        folder / "odd.csv", line.wavelength, dict(zip(NAMES, line.spectra, strict=False))
    )
