"""Finds the fastest variant of a kernel."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from . import _kernel, _native
from ._kernel import Kernel
from ._recipe import macro_text


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What became of one variant in a search.

    Attributes:
        defines: The varied macros, as C source.
        status: "timed" if its results are right, "differs" if they are not, and "skipped" if it could not run.
        seconds: The median time of a launch, if it was timed.
        reason: What is wrong with it, if it was not.
    """

    defines: dict[str, str]
    status: Literal["timed", "differs", "skipped"]
    seconds: float | None
    reason: str | None


@dataclass(frozen=True)
class Rules:
    """A tuner's arguments, in the form that the compiled module reads."""

    choices: list[tuple[str, list[str]]]
    conditions: list[str]
    tolerance: float | None
    ignored: list[str]
    size_key: str | None
    fresh: bool


class Tuner:
    """Tries values for a kernel's macros, checks each variant's results, and remembers the fastest in the cache.

        tuner = okl.Tuner(axpy, {"BLOCK": [64, 256, 1024]})
        axpy = tuner.build(len(x), 2.0, x, y)

    A search leaves the arrays as they were. Ctrl-C ends it, and the next one goes on from there.

    Args:
        kernel: Any one variant. The others have its source and options, and must have its parameters.
        vary: The values to try for each macro. The first combination that runs gives the reference results.
        where: Conditions that a variant must meet, as `#if` takes them, such as "BX * BY <= 1024".
        tolerance: How far floating-point results may be from the reference's, as a fraction.
        ignore: The parameters whose arrays may differ, such as scratch space.
        size_key: Problems with the same key share a winner. The default is the arrays' size, up to a power of two.
        fresh: Whether to time every variant again, whatever is stored.
    """

    def __init__(
        self,
        kernel: Kernel,
        vary: Mapping[str, Iterable[object]],
        *,
        where: str | Iterable[str] = (),
        tolerance: float | None = None,
        ignore: str | Iterable[str] = (),
        size_key: object = None,
        fresh: bool = False,
    ) -> None:
        choices = []
        for name, values in vary.items():
            if isinstance(values, str):
                raise TypeError(f"the values of `{name}` must be a list, not one string")
            choices.append((name, [macro_text(name, value) for value in values]))
        rules = Rules(
            choices=choices,
            conditions=_as_list(where),
            tolerance=tolerance,
            ignored=_as_list(ignore),
            size_key=None if size_key is None else str(size_key),
            fresh=fresh,
        )
        self._kernel = kernel
        self._native = _native.Tuner(kernel, rules)

    def build(self, /, *args: object, **kwargs: object) -> Kernel:
        """Builds the fastest variant for these arguments of the kernel. It searches unless a winner is stored."""
        defines = self._kernel.defines | dict(self._native.winner(args, kwargs))
        recipe = dataclasses.replace(self._kernel._recipe, defines=tuple(defines.items()))
        return _kernel.build(self._kernel.device, recipe)

    def search(self, /, *args: object, **kwargs: object) -> list[Trial]:
        """Tries every variant on these arguments of the kernel, and returns the trials, fastest first."""
        trials = self._native.search(args, kwargs)
        return [
            Trial(defines=dict(defines), status=status, seconds=seconds, reason=reason)
            for defines, status, seconds, reason in trials
        ]


def _as_list(strings: str | Iterable[str]) -> list[str]:
    return [strings] if isinstance(strings, str) else list(strings)
