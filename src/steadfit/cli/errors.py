"""The errors that the command shows as a message, without a traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from steadfit.cli.terminal import show

# What a shell reports for SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class InputError(Exception):
    """Something that the user can put right. The message says what, and how."""


@contextmanager
def explained() -> Iterator[None]:
    """Turn a refusal, a want of memory or disk, or an interruption into a line and an exit code."""
    try:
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


def _stop(message: str, code: int = 1) -> NoReturn:
    show([message], sys.stderr)
    sys.exit(code)
