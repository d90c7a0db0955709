"""Tells a SQLite file from its copies.

A copy is another file. A backup that is written over the original is the same file, so the folder beside it keeps the
last step that was committed, as the name of an empty file. Copying an older folder over that does not remove it.
"""

import os
import struct
import sys
from pathlib import Path
lazy import ctypes

from msgspec.structs import replace

from duologue.store import lineage as lineages
from duologue.store.effects import Op
from duologue.store.lineage import Lineage, Sighting, Witness
from duologue.store.sqlite.locks import open_in_folder

_AT_FDCWD, _STATX_BTIME = -100, 0x800


def _birth(path: Path) -> str:
    """Linux gives a deleted file's inode to the next one, such as its backup. Empty if the file system cannot tell."""
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    answer = ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return ""
    known, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
    return f"{seconds}.{nanoseconds:09}" if known & _STATX_BTIME else ""


class FileWitness(Witness):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _place(self) -> str:
        # Without the device or the path, which differ between boots and between containers.
        path = Path(str(self._folder).removesuffix("-duologue"))
        return f"{path.stat().st_ino} {_birth(path)}"

    def _is_at(self, place: str) -> bool:
        pairs = zip(place.split(), self._place().split(), strict=False)  # a time of birth counts if both are known
        return all(before == now for before, now in pairs)

    def _marks(self) -> list[int]:
        return [int(path.suffix[1:]) for path in self._folder.glob("step.*") if path.suffix[1:].isdecimal()]

    def examine(self, *, lock: bool) -> Op[Sighting]:
        marks = self._marks()  # first, since a step is committed before it is marked
        stored = yield from lineages.load(lock=lock)
        if stored.seed is None or stored.held:
            return Sighting(stored)
        if not self._is_at(stored.place):
            return Sighting(replace(stored, held="its file is not the one in which it was last used"))
        if not marks:
            return Sighting(replace(stored, held=f"its file has been parted from the folder {self._folder.name}"))
        if stored.step < max(marks):
            return Sighting(replace(stored, held="its file has been overwritten with an older one"))
        return Sighting(stored)

    def claim(self, lineage: Lineage) -> Op[Lineage]:
        yield from ()
        step = max([lineage.step, *self._marks()]) + 1
        self.mark(step)
        return replace(lineage, place=self._place(), step=step, held=None)

    def mark(self, step: int) -> None:
        older = [mark for mark in self._marks() if mark < step]
        descriptor = open_in_folder(self._folder / f"step.{step}")
        try:
            if os.name == "posix":  # Windows cannot sync a file that is open for reading
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        for mark in older:
            (self._folder / f"step.{mark}").unlink(missing_ok=True)
