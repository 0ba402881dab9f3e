"""Sentences and tables, laid out for a terminal or for a notebook."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    number_format: str = "{:.4f}"
    index: bool = True

    @property
    def style(self) -> dict[str, Any]:
        return {"float_format": self.number_format.format, "index": self.index}


Block = str | Table


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(block if isinstance(block, str) else block.frame.to_string(**block.style) for block in blocks)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(
        "".join(f"<p>{escape(line)}</p>" for line in block.splitlines())
        if isinstance(block, str)
        else block.frame.to_html(border=0, **block.style)
        for block in blocks
    )
