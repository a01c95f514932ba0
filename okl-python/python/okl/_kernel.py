"""Kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _native
from ._recipe import Recipe
from ._report import warn

if TYPE_CHECKING:
    from ._device import Device


class Kernel(_native.Kernel):
    """A built kernel, from `Device.build_kernel` or `Device.build_kernel_from_text`.

    Call it to launch it, with its arguments in order or by name:

        axpy(len(x), 2.0, x=x, y=y)

    A pointer takes a contiguous array of its type on the kernel's device, or None. A struct or a vector takes a NumPy
    scalar or array of the same layout. Anything else raises `ArgumentError`. On a GPU the call returns at once, and
    the work is ordered with that of the arrays' library.

    A kernel can index out of bounds, as in C. A device of the mode "Check" finds such accesses.
    """

    _device: Device
    _recipe: Recipe

    @property
    def device(self) -> Device:
        """The device that it runs on."""
        return self._device

    @property
    def name(self) -> str:
        """Its name in the source."""
        return self._recipe.name

    @property
    def defines(self) -> dict[str, str]:
        """The macros that it was given as `defines` or by a `Tuner`, as C source."""
        return dict(self._recipe.defines)

    def time(self, /, *args: object, **kwargs: object) -> float:
        """Launches it once, waits, and returns the seconds that it took by the device's clock."""
        return self._time(args, kwargs)

    def __repr__(self) -> str:
        return f"<okl.Kernel {self._signature} on {self._device.mode}>"


def build(device: Device, recipe: Recipe) -> Kernel:
    """Builds a kernel, and issues its warnings."""
    kernel = Kernel(device._native, recipe)
    kernel._device = device
    kernel._recipe = recipe
    for message, place in kernel._warnings:
        warn(message, place)
    return kernel
