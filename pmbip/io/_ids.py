"""Market ids: supplied where a file has none, tidied, and numbered."""

import polars as pl

from ._reading import ReadError, Reading
from ._stacks import File
from ._table import encode


def with_origins(frame: pl.DataFrame, files: list[File], first: int, *, prefix: bool = False) -> pl.DataFrame:
    """Give every row a `market`, and a `file` that counts from `first`. `prefix` puts the file's id before its own."""
    if "file" in frame.columns:
        default = pl.lit(pl.Series([file.default_id for file in files]).gather(frame["file"]))
        frame = frame.with_columns(frame["file"] + first)
    else:
        default = pl.lit(files[0].default_id)
        frame = frame.with_columns(file=pl.lit(first, pl.UInt32))
    if "market" not in frame.columns:
        return frame.with_columns(market=default)
    if frame["market"].has_nulls() or (frame["market"] == "").any():
        file, row = min(frame.filter(pl.col("market").fill_null("") == "").select("file", "row").rows())
        raise ReadError(f"{files[file - first].name}, row {row}: the market's id is empty")
    return frame.with_columns(market=default + ":" + pl.col("market").str.strip_chars()) if prefix else frame


def market_error(ids: pl.Series, faults: pl.Series) -> ReadError:
    others = f" ({len(ids) - 1:,} more markets have faults)" if len(ids) > 1 else ""
    return ReadError(f"market {ids[0]!r}: {faults[0]}{others}")


def tidy_ids(ids: pl.Series) -> pl.Series:
    return ids.str.normalize("NFC").str.strip_chars().str.strip_chars("\0\ufeff\u200b")


def encode_ids(frame: pl.DataFrame, reading: Reading) -> tuple[pl.Series, pl.Series]:
    """Return the ids in order and each row's position among them, with stray spellings put right."""
    spellings, codes = encode(frame["market"])
    ids = tidy_ids(spellings)
    keys = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if keys.n_unique() < ids.n_unique():
        ids = _merge_spellings(frame["time"], ids, keys, codes, reading)
    if ids.equals(spellings):
        return ids, codes
    distinct, positions = encode(ids)
    return distinct, positions.gather(codes)


def _merge_spellings(time: pl.Series, ids: pl.Series, keys: pl.Series, codes: pl.Series, reading: Reading) -> pl.Series:
    """Take "sanders" or "SANDERS." for the commoner "Sanders", unless both have a row at one time."""
    rows = pl.DataFrame({"id": ids.gather(codes), "key": keys.gather(codes), "time": time}).unique()
    counts = rows.group_by("key", "id").agg(n=pl.len()).sort("n", "id", descending=[True, False])
    overlapping = rows.filter(pl.struct("key", "time").is_duplicated())["key"]
    plain = pl.col("id").str.normalize("NFKC").str.strip_chars_end(".")
    usual = pl.col("id").first().over("key")
    retyped = [usual]
    # In "market:contract", the contract alone may have been retyped.
    for kept, typed in ((pl.lit(""), usual), (usual.str.replace("[^:]*$", ""), usual.str.replace("^.*:", ""))):
        retyped += [kept + typed.str.to_lowercase(), kept + typed.str.to_uppercase(), kept + typed.str.to_titlecase()]
    strays = counts.with_columns(usual=usual).filter(
        pl.col("n") < pl.col("n").max().over("key"),
        pl.any_horizontal(plain == spelling for spelling in retyped),
        ~pl.col("key").is_in(overlapping.implode()),
    )
    reading.note("stray spellings of market ids merged", strays.height, surprise=True)
    return ids.replace(strays["id"], strays["usual"])
