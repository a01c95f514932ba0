"""Sends the runtime's messages to `warnings` and `logging`."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from types import FrameType

from ._errors import OklWarning

_logger = logging.getLogger("okl")
log_info = _logger.info
log_debug = _logger.debug


def user_frames() -> Iterator[FrameType]:
    """The calls that led into this package, innermost first."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__package__") != __package__:
            yield frame
        frame = frame.f_back


def warn(message: str, place: tuple[str, int] | None = None) -> None:
    """Warns at a file and line, or else at the user's call."""
    caller = next(user_frames())
    filename, lineno = place or (caller.f_code.co_filename, caller.f_lineno)
    warnings.warn_explicit(
        message.removeprefix("warning: ").rstrip(),
        OklWarning,
        filename,
        lineno,
        module=caller.f_globals.get("__name__", filename),
        registry=caller.f_globals.setdefault("__warningregistry__", {}),
    )
