"""The errors that the command shows as a message, without a traceback."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from steadfit.cli.terminal import show

# A shell reports a signal as 128 plus its number. The last two are SIGINT and SIGPIPE.
_SIGNALLED, _INTERRUPTED, _PIPE_CLOSED = 128, 130, 141
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class InputError(Exception):
    """Something that the user can put right. The message says what, and how."""


@contextmanager
def explained() -> Iterator[None]:
    """Turn a refusal, a want of memory or disk, or an interruption into a line and an exit code."""
    try:
        with _unwinding_on_signals():
            yield
    except BrokenPipeError:
        # Or Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_PIPE_CLOSED)
    except KeyboardInterrupt:
        _stop("Interrupted.", _INTERRUPTED)
    except (InputError, ValueError) as error:
        _stop(f"Error: {error}")
    except MemoryError as error:
        _stop(f"Error: out of memory. {str(error) or 'A Parquet file needs less than text does.'}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"Error: {place}{error.strerror or error}.")


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Exit by an exception, which removes scratch files, where a signal would exit at once."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        # A second signal must not cut the cleaning short.
        if not received:
            received.append(number)
            raise SystemExit

    # Only the main thread may set handlers, and what nohup ignores stays ignored.
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _STOP_SIGNALS if in_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, unwind)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        # Whatever else failed on the way out, such as a write to a terminal that has hung up.
        if received:
            sys.exit(_SIGNALLED + received[0])


def _stop(message: str, code: int = 1) -> NoReturn:
    show([message], sys.stderr)
    sys.exit(code)
