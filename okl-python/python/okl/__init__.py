"""Compile and launch OKL kernels on NumPy, PyTorch, CuPy and JAX arrays.

    device = okl.Device("OpenMP")
    axpy = device.build_kernel("blas.okl", "axpy", defines={"real": "double"})
    axpy(len(x), 2.0, x, y)

Start from `Device`. Arrays are used where they are, and nothing is copied or converted in silence.
"""

from . import _native
from ._array import Array
from ._device import Device, Recording, Stream, Timer, devices
from ._errors import ArgumentError, BuildError, CheckError, OklError, OklWarning, UnavailableError
from ._kernel import Kernel
from ._tuner import Trial, Tuner

__version__: str = _native.VERSION

__all__ = [
    "ArgumentError",
    "Array",
    "BuildError",
    "CheckError",
    "Device",
    "Kernel",
    "OklError",
    "OklWarning",
    "Recording",
    "Stream",
    "Timer",
    "Trial",
    "Tuner",
    "UnavailableError",
    "devices",
]

# Tracebacks, `help` and pickles then give the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
