"""The files of a downloaded folder. They are named by hashes, so that a venue's text never chooses a path.

A market's history is written whole or not at all, and before the record of its event. So the histories that a record
names are never older than the results in it.
"""

import errno
import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from .._common._atomic import atomic_write

Record: TypeAlias = dict[str, Any]

MANIFEST, JOURNALS, FORMAT = "pmbip-download.json", ".pmbip-partial", 1


def hashed(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Store:
    root: Path

    def manifest(self) -> Record:
        """Return the folder's `freq`, and the targets whose last download is `unfinished`."""
        manifest: Record = load(self.root / MANIFEST)
        if manifest.get("format") != FORMAT:
            raise ValueError(f"{self.root}: was downloaded by a newer version of pmbip")
        return manifest

    def event(self, venue: str, event: str) -> Path:
        """The venue's `listing` and `details` of an event, and the `form` of its `histories` and when `fetched`."""
        return self.root / "events" / f"{hashed(venue, event)}.json"

    def events(self) -> list[Path]:
        return sorted(self.root.glob("events/*.json"))

    def history(self, venue: str, market: str) -> Path:
        """The venue's replies, one on each line, less the rows that another of them holds."""
        return self.root / "histories" / f"{hashed(venue, market)}.jsonl.gz"

    def journal(self, venue: str, event: str) -> Path:
        """The folder of the replies that have come for an event that is not yet complete."""
        return self.root / JOURNALS / hashed(venue, event)


def root_of(path: Path) -> Path:
    """A part of a download, as a shell's ``data/*`` gives it, stands for the whole. Any other path stays."""
    is_part = path.name in (MANIFEST, "events", "histories") and (path.parent / MANIFEST).exists()
    return path.parent if is_part else path


def is_record(path: Path) -> bool:
    """Tell whether a file is the manifest of a download, or the record of one of its events."""
    return path.name == MANIFEST or (path.match("events/*.json") and (path.parents[1] / MANIFEST).exists())


@contextmanager
def _checked(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, FileNotFoundError) as error:
        raise OSError(errno.EIO, "is missing or damaged; download again to mend it", str(path)) from error


def load(path: Path) -> Any:
    with _checked(path):
        return json.loads(path.read_bytes())


def load_sound(path: Path) -> Any:
    """A download takes a damaged file for a missing one, which is None, and fetches its content again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def save(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(json.dumps(content).encode())


def load_lines(path: Path) -> Iterator[bytes]:
    with _checked(path), gzip.open(path) as file:
        yield from file
        if file.mtime is None:  # gzip takes an empty file for a whole one, but even no rows have a header.
            raise EOFError


def has_sound_lines(path: Path) -> bool:
    with suppress(OSError):
        return all(load_lines(path))
    return False


def save_lines(path: Path, pages: Iterable[Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as file, gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
        for page in pages:
            packed.write(json.dumps(page, separators=(",", ":")).encode() + b"\n")
