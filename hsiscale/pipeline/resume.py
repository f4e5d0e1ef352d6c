"""An output folder that survives: each attempt picks up where the last with its inputs stopped."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from hsiscale.engine.passes import remembering
from hsiscale.io.files import Location, inside, remove, write_whole
from hsiscale.io.journal import Journal
from hsiscale.io.lock import is_lock, locked
from hsiscale.io.record import plain
from hsiscale.io.saving import destinations
from hsiscale.io.staging import Stage, check_free
from hsiscale.pipeline.workspace import Workspace

WORK_FOLDER = ".hsiscale"
REPORT = "report.html"

Record = dict[str, Any]
# Fits what it needs, saves the results, and returns the record and the report.
Make = Callable[[Workspace], tuple[Record, str]]


@dataclass(frozen=True)
class Output:
    """Work in progress lives under the fingerprint of its inputs, so different ones never mix."""

    folder: Location
    paths: Sequence[Location]
    fingerprint: str

    def finished(self) -> Record | None:
        """The record, if these very products are all there."""
        record = self._own_record()
        return record if record and not self._missing() else None

    def produce(self, make: Make, *, overwrite: bool) -> Record:
        if not overwrite and not inside(self._work) and (record := self.finished()):
            return record | {"status": "already done"}
        with locked(self._work) as check_lock:
            stage = self._own_stage()
            if not overwrite and stage is None and (record := self.finished()):
                self._clear_stale()
                return record | {"status": "already done"}
            if stage is None or not (stage.folder / "ready.json").is_file():
                is_own = not overwrite and self._own_record() is not None
                wanted = (self._missing() if is_own else []) or self.paths
                targets = {path: destinations(path) for path in wanted}
                files = [*chain(*targets.values()), self.folder / REPORT]
                check_free([*files, self._record_path], overwrite=overwrite or is_own)
                stage = stage or self._new_stage()
                ready = {
                    "files": [file.name for file in files],
                    "record": self._build(make, stage, targets),
                }
                write_whole(stage.folder / "ready.json", _text(ready))
            check_lock()
            return self._publish(stage)

    def _own_stage(self) -> Stage | None:
        name = self._current()
        return Stage(self._work / name) if name.startswith(self.fingerprint) else None

    def _new_stage(self) -> Stage:
        """Its name is never used again, so the late tasks of a killed run cannot reach another."""
        name = f"{self.fingerprint}-{uuid.uuid4().hex[:8]}"
        write_whole(self._work / "current", name.encode())
        self._clear_stale()
        return Stage(self._work / name)

    def _current(self) -> str:
        with suppress(FileNotFoundError):
            return Path((self._work / "current").read_bytes().decode()).name
        return ""

    def _clear_stale(self) -> None:
        wanted = ("current", self._current())
        for each in inside(self._work):
            if not is_lock(each) and each.name not in wanted:
                remove(each)

    def _build(
        self,
        make: Make,
        stage: Stage,
        targets: Mapping[Location, list[Location]],
    ) -> Record:
        with remembering(Journal(stage.folder / "fits")):
            record, report = make(Workspace(stage, targets))
        write_whole(stage.place_of(self.folder / REPORT), report.encode(errors="replace"))
        return record | {"fingerprint": self.fingerprint, "status": "done"}

    def _publish(self, stage: Stage) -> Record:
        """The record goes first and comes last, so it never vouches for a mix of products."""
        ready = json.loads((stage.folder / "ready.json").read_bytes())
        remove(self._record_path)
        stage.publish(
            [self.folder / Path(name).name for name in ready["files"] if name.strip("./")]
        )
        write_whole(self._record_path, _text(ready["record"]), via=stage.folder)
        remove(self._work / "current")
        self._clear_stale()
        return dict(ready["record"])

    @property
    def _work(self) -> Location:
        return self.folder / WORK_FOLDER

    @property
    def _record_path(self) -> Location:
        return self.folder / "run.json"

    def _own_record(self) -> Record | None:
        try:
            record = json.loads(self._record_path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return (
            record
            if isinstance(record, dict) and record.get("fingerprint") == self.fingerprint
            else None
        )

    def _missing(self) -> list[Location]:
        names = {each.name for each in inside(self.folder)}
        return [path for path in self.paths if path.name not in names]


def _text(record: Record) -> bytes:
    return json.dumps(record, indent=2, default=plain).encode() + b"\n"
