"""What a source may be, and the files and frames that it stands for."""

import errno
import glob
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pandas as pd
import pyarrow as pa

from ...downloading._store import MANIFEST, Store, root_of
from .._reading import ReadError

#: The column in which an excerpt has each row's number in the whole table, from 0.
ROW = "__pmbip_row__"
#: Standard input, or "-". It is read through Python, so it serves on a system that has no such file too.
STDIN = Path("/dev/stdin")

T = TypeVar("T")


@dataclass(frozen=True)
class Excerpt:
    """Some rows of files that are too large to read at once. `starts` has the number of rows before each file."""

    name: str
    paths: list[str]
    starts: list[int]
    table: pa.Table


#: Bytes are JSON that came parsed, as from a venue's client.
Item: TypeAlias = Path | pd.DataFrame | pa.Table | Excerpt | bytes
#: A path, glob or folder; a pandas, polars or Arrow frame; parsed JSON; or a list of them.
Source: TypeAlias = Any

# Betfair names a file after its market, as in 1.132153978.bz2.
EXTENSION = re.compile(r"(?i)(\.(csv|tsv|txt|json|jsonl|ndjson|parquet|pq|xlsx|zip|tar|gz|bz2))+$|(?<=1\.\d{9})$")
HIDDEN = re.compile(r"[/\\](\.(?![./])|_|~\$)")  # Such as .ipynb_checkpoints, Spark's _temporary and Excel's locks.


def expand(source: Source, besides: Sequence[Item] = ()) -> list[Item]:
    """List the files and frames of a source, each file once.

    A folder or glob leaves out `besides`, such as the table of markets that lies among the histories, unless it has
    nothing else.
    """
    if isinstance(source, pd.DataFrame | pa.Table):
        return [source]
    if type(source).__name__ == "LazyFrame" or hasattr(source, "to_arrow"):  # From polars.
        return [(source.collect() if hasattr(source, "collect") else source).to_arrow()]
    if isinstance(source, str | os.PathLike):
        files: list[Item] = list(_matching_files(STDIN if source == "-" else Path(source).expanduser()))
        if len(files) > 1 and (others := set(map(_identity, besides))):
            return [file for file in files if _identity(file) not in others] or files
        return files
    if not isinstance(source, Iterable) or isinstance(source, bytes | pd.Series | io.IOBase):
        raise TypeError(f"expected a path, a frame, parsed JSON or a list of them, not {type(source).__name__}")
    members = [source] if isinstance(source, dict) else list(source)
    if not members:
        raise ReadError("no files or records were given")
    if all(isinstance(member, dict) for member in members):
        return [json.dumps(members, default=str).encode()]
    items = [item for member in members for item in expand(member, besides)]
    return list({_identity(item): item for item in items}.values())


def _identity(item: Item) -> object:
    return os.path.normcase(os.path.abspath(item)) if isinstance(item, Path) else id(item)


def _matching_files(path: Path) -> list[Path]:
    path = root_of(path)
    if path.is_dir():
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        files = [file for file in inside if EXTENSION.search(file) and not HIDDEN.search(file, len(str(path)))]
    elif path == STDIN or path.exists():
        return [path]
    else:
        files = glob.glob(str(path), recursive=True)
    if not (files := sorted(filter(os.path.isfile, files))):
        problem = "No CSV, JSON or Parquet files in this folder" if path.is_dir() else "No such file"
        raise FileNotFoundError(errno.ENOENT, problem, str(path))
    # A download is read through its records, and the other files in its folder may be a command's results.
    downloads = tuple(file.removesuffix(MANIFEST) for file in files if os.path.basename(file) == MANIFEST)
    records = [record for root in map(Path, downloads) for record in (root / MANIFEST, *Store(root).events())]
    return records + [Path(file) for file in files if not file.startswith(downloads)]


def runs(items: Iterable[T], size: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Gather items in order until their sizes add up to `size`."""
    run, total = [], 0
    for item in items:
        run.append(item)
        total += size_of(item)
        if total >= size:
            yield run
            run, total = [], 0
    if run:
        yield run


def name_of(item: Item) -> str:
    """What messages call an item."""
    if isinstance(item, Excerpt):
        return item.name
    return str(item) if isinstance(item, Path) else "the JSON" if isinstance(item, bytes) else "the frame"


def default_ids(paths: Sequence[str | None]) -> list[str]:
    """Name each file for use as a market id: by its name, or by its path where names repeat. None is a frame."""
    frames = ["market"] if len(paths) == 1 else [f"market{n + 1}" for n in range(len(paths))]
    names = [EXTENSION.sub("", os.path.basename(p)) if p else frame for p, frame in zip(paths, frames, strict=True)]
    if len(set(names)) == len(names):
        return names
    root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths if path])
    names = [Path(os.path.relpath(p, root)).as_posix() if p else name for p, name in zip(paths, names, strict=True)]
    stems = [EXTENSION.sub("", name) for name in names]
    return stems if len(set(stems)) == len(stems) else names
