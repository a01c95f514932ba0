"""The exceptions and the warning."""


class OklError(Exception):
    """The base of this package's exceptions. It is raised itself when a driver or a launch fails."""


class UnavailableError(OklError):
    """A driver, a compiler or a device is missing. The message says how to get it."""


class BuildError(OklError):
    """A kernel could not be built. `filename` and `lineno` give the first error's place, or are None."""

    def __init__(self, message: str, filename: str | None = None, lineno: int | None = None) -> None:
        super().__init__(message)
        self.filename = filename
        self.lineno = lineno


class ArgumentError(OklError, TypeError, ValueError):
    """The arguments do not suit the kernel, which has not run. The message names the parameter."""


class CheckError(OklError):
    """On a device of the mode "Check", a launch raced or strayed. The message shows each finding."""


class OklWarning(UserWarning):
    """A doubt about a kernel's source, its options or the machine."""
