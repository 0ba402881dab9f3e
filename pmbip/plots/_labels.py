"""Short labels that keep the part in which names differ."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def _words(name: str) -> list[str]:
    """A word ends at a space, or at a hyphen or an underscore before a letter, so ids split and numbers do not."""
    return re.findall(r".+?(?:\s+|[-_](?=[^\W\d])|(?=\?$)|$)", name, re.DOTALL)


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
    words = list(map(_words, names))
    most = max(min(map(len, words)) - 1, 0)
    head = min(_shared(words), most)
    tail = min(_shared([word.strip() for word in reversed(name)] for name in words), most - head)
    start, end = "".join(words[0][:head]), "".join(words[0][len(words[0]) - tail :])
    stem = start + ELLIPSIS + (" " if end.strip("?") else "") + end if start or end.strip("?") else ""
    return stem, ["".join(name[head : len(name) - tail]).rstrip(" -_") or "".join(name) for name in words]


def short_labels(names: Iterable[object], longest: int = 28) -> list[str]:
    """The names, in at most `longest` characters each. A long name keeps the words that the fewest others have."""
    texts = [str(name) for name in names]
    if max(map(len, texts), default=0) <= longest:
        return texts
    worded = list(map(_words, split_names(texts)[1]))
    counts = Counter(word for words in worded for word in set(map(str.strip, words)))

    def spell(words: list[str], kept: set[int]) -> str:
        runs = groupby(range(len(words)), kept.__contains__)
        return "".join("".join(words[at] for at in run).rstrip() if is_kept else ELLIPSIS for is_kept, run in runs)

    labels = []
    for words in worded:
        users = [counts[word.strip()] for word in words]
        own = [at for at, count in enumerate(users) if count < len(texts)] or range(len(words))
        rarest = sorted(own, key=users.__getitem__)[:longest]
        tries = (spell(words, set(rarest[:count])) for count in range(len(rarest), 0, -1))
        fitting = next((label for label in tries if len(label) <= longest), None)
        # One word that is too long, such as a hash, keeps both of its ends.
        whole = "".join(words[at] for at in rarest[:1])
        labels.append(fitting or (whole and cut(whole, longest // 2) + whole[-(longest // 2) :]))
    return labels
