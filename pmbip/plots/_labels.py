"""Short labels that keep the part in which names differ."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def _shared(sequences: Iterable[Sequence[str]]) -> int:
    """How many items all the sequences begin with."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False)))


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1].rstrip() + ELLIPSIS


def split_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """The words that the names begin and end with, and the rest of each name.

    "Will Ann win?" and "Will Bob win?" give "Will … win?", and "Ann" and "Bob". No name is left empty.
    """
    if len(set(names)) < 2:
        return "", list(names)
    # A word ends at a space, or at a hyphen or an underscore before a letter, so ids split and numbers do not.
    words = [re.findall(r".+?(?:\s+|[-_](?=[^\W\d])|(?=\?$)|$)", name, re.DOTALL) for name in names]
    most = max(min(map(len, words)) - 1, 0)
    head = min(_shared(words), most)
    tail = min(_shared([word.strip() for word in reversed(name)] for name in words), most - head)
    start, end = "".join(words[0][:head]), "".join(words[0][len(words[0]) - tail :])
    stem = start + ELLIPSIS + (" " if end.strip("?") else "") + end if start or end.strip("?") else ""
    return stem, ["".join(name[head : len(name) - tail]).strip(" -_") or "".join(name) for name in words]


def short_labels(names: Iterable[object], longest: int = 28) -> list[str]:
    """The names, in at most `longest` characters each. What they share goes first."""
    texts = [str(name) for name in names]
    if max(map(len, texts), default=0) <= longest:
        return texts
    rests = split_names(texts)[1]
    ordered, labels = sorted(set(rests)), {}
    for at, rest in enumerate(ordered):
        # In alphabetical order, the names most like this one are its neighbours.
        alike = max(_shared([rest, other]) if other != rest else 0 for other in ordered[max(at - 1, 0) : at + 2])
        if len(rest) <= longest or alike < longest - 2:
            labels[rest] = cut(rest, longest)
        else:
            start = cut(rest, longest // 3)
            word = max(rest.rfind(" ", 0, alike) + 1, alike - longest // 3)
            labels[rest] = cut(start + rest[word:], longest)
    return [labels[rest] for rest in rests]
