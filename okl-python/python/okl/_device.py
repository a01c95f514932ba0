"""Devices, and the context managers that they make."""

from __future__ import annotations

import operator
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _array, _kernel, _native, _source
from ._array import Array
from ._interop import load_packaged_nvrtc
from ._kernel import Kernel
from ._recipe import Properties, Recipe, StrPath, macro_text, properties_text


def devices() -> list[str]:
    """Lists the devices of this machine, each as the properties that open it."""
    return _native.devices()


class Device:
    """A GPU, or the CPU.

        okl.Device()                                   # a GPU if there is one, or else OpenMP
        okl.Device("Serial")                           # or OpenMP, CUDA, HIP, OpenCL, SYCL, Check
        okl.Device({"mode": "CUDA", "device_id": 1})   # OCCA's properties, as a mapping or a string

    On "Check", a launch that races or strays raises `CheckError`. With `OKL_CHECK=1` in the environment, every device
    is of that mode. A back end that this machine lacks raises `UnavailableError`.

    Any thread may use a device, and their calls take turns.
    """

    def __init__(self, properties: Properties | None = None) -> None:
        text = None if properties is None else properties_text(properties)
        if text is None or "cuda" in text.lower():
            load_packaged_nvrtc()
        self._native = _native.Device(text)

    @property
    def mode(self) -> str:
        """Its back end, such as "CUDA"."""
        return self._native.mode

    @property
    def name(self) -> str:
        """What its maker calls it."""
        return self._native.name

    def build_kernel(
        self,
        path: StrPath,
        name: str,
        *,
        defines: Mapping[str, object] | None = None,
        include_paths: Iterable[StrPath] = (),
        compiler_flags: str | None = None,
        properties: Properties = "",
    ) -> Kernel:
        """Builds one kernel of a file, or takes it from the cache. An error in the source raises `BuildError`.

        Args:
            path: The file.
            name: The kernel.
            defines: Macros. A value is C source, a number, or a dtype, which stands for its C type.
            include_paths: More folders for `#include`.
            compiler_flags: Flags for the back end's compiler.
            properties: OCCA's kernel properties, as a mapping or a string. The other arguments override them.
        """
        return _kernel.build(self, _recipe(path, None, name, defines, include_paths, compiler_flags, properties))

    def build_kernel_from_text(
        self,
        text: str,
        name: str,
        *,
        defines: Mapping[str, object] | None = None,
        include_paths: Iterable[StrPath] = (),
        compiler_flags: str | None = None,
        properties: Properties = "",
    ) -> Kernel:
        """Builds one kernel of a string, as `build_kernel` does of a file.

        Messages give the lines of the Python file that holds the string, and `#include` looks beside that file.
        """
        if not isinstance(text, str):
            raise TypeError(f"the text must be a string, not {type(text).__name__}; `build_kernel` takes a path")
        path, text = _source.place(text)
        return _kernel.build(self, _recipe(path, text, name, defines, include_paths, compiler_flags, properties))

    def zeros(self, shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = float) -> Array:
        """Allocates an array of zeros."""
        lengths = shape if isinstance(shape, Sequence) else [shape]
        return _array.zeros(self, tuple(map(operator.index, lengths)), np.dtype(dtype))

    def upload(self, host: ArrayLike) -> Array:
        """Allocates a copy of an array on the host, with its shape and dtype."""
        source = np.asarray(host)
        array = self.zeros(source.shape, source.dtype)
        array.write(source)
        return array

    def finish(self) -> None:
        """Waits for all launches on the device, and lets go of the arrays that they used."""
        self._native.finish()

    def create_stream(self) -> Stream:
        """Makes a stream, for use in `with` blocks."""
        return Stream(self)

    def record(self) -> Recording:
        """Makes a recording of the launches in a `with` block."""
        return Recording(self)

    def timer(self) -> Timer:
        """Makes a timer for a `with` block."""
        return Timer(self)

    def __repr__(self) -> str:
        return f"okl.Device({self._native.properties!r})"


def _recipe(
    path: StrPath,
    text: str | None,
    name: str,
    defines: Mapping[str, object] | None,
    include_paths: Iterable[StrPath],
    compiler_flags: str | None,
    properties: Properties,
) -> Recipe:
    if isinstance(include_paths, str | os.PathLike):
        include_paths = [include_paths]
    return Recipe(
        path=path,
        text=text,
        name=name,
        properties=properties_text(properties),
        defines=tuple((macro, macro_text(macro, value)) for macro, value in (defines or {}).items()),
        include_paths=tuple(include_paths),
        compiler_flags=compiler_flags,
    )


class Stream:
    """A queue of work, from `Device.create_stream`. In a `with` block, this thread's launches and copies go to it.

    Streams overlap unless one writes an array that another uses. Then the later call waits, so no events are needed.
    """

    def __init__(self, device: Device) -> None:
        self._native = _native.Stream(device._native)

    def finish(self) -> None:
        """Waits for its work."""
        self._native.finish()

    def __enter__(self) -> Stream:
        self._native.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        self._native.exit()


class Recording:
    """The launches that this thread makes in a `with` block, from `Device.record`. They run only when replayed.

        with device.record() as steps:
            for _ in range(100):
                step(n, x)
        steps.replay()

    It fixes their numbers, and keeps their arrays alive. CUDA and HIP replay it as one graph.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._native: _native.Recording | None = None

    def replay(self) -> None:
        """Launches the work, on what the arrays hold now."""
        if self._native is None:
            raise ValueError("there is nothing to replay until the recording's `with` block has ended")
        self._native.replay()

    def __enter__(self) -> Recording:
        _native.Recording.start(self._device._native)
        self._native = None
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        if exception_type is None:
            self._native = _native.Recording.end(self._device._native)
        else:
            _native.Recording.cancel(self._device._native)


class Timer:
    """Times a `with` block, from `Device.timer`. It waits for the device at both ends, so queued work is counted."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._start = 0.0
        self._seconds: float | None = None

    @property
    def seconds(self) -> float:
        """How long the block took, by the host's clock."""
        if self._seconds is None:
            raise ValueError("the timer's `with` block has not ended")
        return self._seconds

    def __enter__(self) -> Timer:
        self._device.finish()
        self._start = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        self._device.finish()
        self._seconds = time.perf_counter() - self._start
