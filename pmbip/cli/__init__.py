"""The `pmbip` command. Only the standard library loads until the arguments have been parsed."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from ._arguments import make_parser
from ._messages import describe, say, with_flags

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code; docs/cli.md lists the codes."""
    if argv is None:  # The process is the command's own.
        # Python would search the libraries' objects for cycles as they load and at exit, for a fifth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    args = make_parser().parse_args(argv)
    try:
        if args.command == "download":
            from ._download import download

            return download(args)
        from . import _commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say("warning", with_flags(str(message)))
            return _commands.run(args)
    except KeyboardInterrupt:
        say("error", "interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # As under `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        if args.traceback:
            raise
        say("error", describe(error))
        return FAILED
