"""What the benchmarks share: flight lines, and timing whole processes side by side."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"
HSISCALE = Path(sys.executable).with_name("hsiscale")


class Cost(NamedTuple):
    seconds: float
    gibibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gibibytes:.2f} GiB"


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    """Runs the parts that the command line names, or all, each with a scratch folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}")
    for name in parser.parse_args().parts or by_name:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))


@contextmanager
def flight_line(
    scratch: Path, lines: int, interleave: str = "bil", samples: int = 600
) -> Iterator[Path]:
    folder = scratch / f"{interleave}-{lines}"
    options = [f"--lines={lines}", f"--interleave={interleave}", f"--samples={samples}"]
    subprocess.check_output([sys.executable, SHARED / "tools/flightline.py", folder, *options])
    yield folder
    shutil.rmtree(folder)


def survey_command(line: Path, output: Path, source: str = "line.hdr") -> list[object]:
    settings = [f"--set={name}={line / name}.csv" for name in ("library", "endmembers")]
    return [
        HSISCALE,
        "run",
        "survey",
        line / source,
        *settings,
        "--set=target=class_16",
        "-o",
        output,
    ]


# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def measure(command: Sequence[object]) -> Cost:
    os.sync()  # so that no run pays for the writes of the one before
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
    return Cost(*map(float, printed.split()))


def side_by_side(commands: Mapping[Path, Sequence[object]], repeats: int = 3) -> list[Cost]:
    """The median cost of each command, taken in turns. Its key is the path that it writes."""
    costs: dict[Path, list[Cost]] = {output: [] for output in commands}
    for _ in range(repeats):
        for output, command in commands.items():
            shutil.rmtree(output, ignore_errors=True)
            costs[output].append(measure(command))
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in costs.values()]


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(repeats))
