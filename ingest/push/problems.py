"""What can go wrong, in words for the person at the laptop."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ingest.push.wording import plain


class Problem(Exception):
    """The command cannot go on. The message names the cause and the next step."""


class Unreachable(Problem):
    """The server gave no usable answer, which may pass."""


class Rejected(Problem):
    """The server answered and said no."""

    def __init__(self, message: str, status: int, code: str = "") -> None:
        super().__init__(message)
        self.status, self.code = status, code  # The code is OAuth's, during a sign-in.


def warn(message: str) -> None:
    print(plain(message), file=sys.stderr)


@contextmanager
def reported() -> Iterator[None]:
    """Ends the program with a message, not a traceback."""
    try:
        yield
    except BrokenPipeError:  # The output went to `head` or a pager, which has seen enough.
        sys.stderr.close()
        sys.exit(1)
    except (Problem, OSError) as problem:
        warn(str(problem))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
