"""What must be known of particular array libraries. The compiled module calls this off its fast path."""

import ctypes
import functools
import importlib.util
import numbers
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# DLPack's device types, and the number by which it knows each one's null stream.
CPU = 1
_CUDA = 2
_ROCM = 10
_NULL_STREAMS = {_CUDA: 1, _ROCM: 0}

# Asks `__dlpack__` to order nothing.
_NO_STREAM = -1


class Export(NamedTuple):
    """An array that its library has handed over."""

    capsule: object
    is_immutable: bool = False
    # The stream with which a launch must be ordered, before and after, or None if there is no knowing.
    stream: int | None = 0
    stream_owner: object = None


def export(array: Any, device_type: int, device_number: int) -> Export:
    """Exports an array through `__dlpack__`, and finds the stream that its library is using."""
    if _is_instance(array, "cupy", "ndarray"):
        stream = sys.modules["cupy"].cuda.get_current_stream(device_number)
        return Export(_capsule(array, _NO_STREAM), stream=stream.ptr, stream_owner=stream)

    if _is_instance(array, "torch", "Tensor"):
        # PyTorch comes this way only in releases without DLPack's table of C functions.
        if device_type == CPU:
            return Export(_capsule(array.detach(), None))
        stream = sys.modules["torch"].cuda.current_stream(device_number)
        return Export(_capsule(array.detach(), _NO_STREAM), stream=stream.cuda_stream)

    # Any other library makes the null stream wait for its work. JAX never changes an array afterwards.
    capsule = _capsule(array, _NULL_STREAMS.get(device_type))
    if _is_instance(array, "jax", "Array"):
        return Export(capsule, is_immutable=True)
    return Export(capsule, stream=None)


def _is_instance(value: object, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return isinstance(value, getattr(module, class_name, ()))


def _capsule(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:
        # The protocol had only `stream` at first.
        return array.__dlpack__(stream=stream)


def plain_number(value: object) -> bool | int | float | None:
    """Python's own number for one of NumPy's, say. An array gives None, since reading it could be a hidden copy."""
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return None


@functools.cache
def load_packaged_nvrtc() -> None:
    """Loads the NVRTC that pip installs with PyTorch, CuPy or JAX, so that it is found where there is no toolkit."""
    packages = importlib.util.find_spec("nvidia")
    if packages is None:
        return
    for folder in packages.submodule_search_locations or ():
        for library in Path(folder).glob("*/lib/libnvrtc.so.*"):
            ctypes.CDLL(str(library))
