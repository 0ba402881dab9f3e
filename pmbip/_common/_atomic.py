"""Write a file whole or not at all."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block ends without an error.

    A link is followed and an existing file keeps its permissions. A device or pipe, such as /dev/stdout, is
    written directly, since renaming onto it would destroy it.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
        return

    target = Path(os.path.realpath(path))
    draft = target.with_name(f".pmbip-{secrets.token_hex(8)}.tmp")  # Beside it: a rename cannot cross disks.
    try:
        with _removed_on_sigterm(draft), open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _removed_on_sigterm(draft: Path) -> Iterator[None]:
    """SIGTERM ends Python with no clean-up, unless the program handles it. It still ends it, once the draft is gone."""
    outer = signal.getsignal(signal.SIGTERM)
    is_ours = getattr(outer, "__module__", None) == __name__
    if threading.current_thread() is not threading.main_thread() or not (outer == signal.SIG_DFL or is_ours):
        yield
        return

    def terminate(*_: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, outer)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, outer)
