"""Arrays in a device's own memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._interop import CPU

if TYPE_CHECKING:
    from ._device import Device


class Array(_native.Array):
    """An array on a device, in C's order, from `Device.zeros` or `Device.upload`.

    It is the only kind of array that OpenCL and SYCL take. On the other modes, `numpy.from_dlpack`,
    `torch.from_dlpack` and their like share its memory.
    """

    _device: Device
    _dtype: np.dtype[Any]

    @property
    def device(self) -> Device:
        """The device that it is on."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._shape)

    @property
    def nbytes(self) -> int:
        """The size of all its elements."""
        return self._bytes

    def to_numpy(self) -> NDArray[Any]:
        """Waits for the work that writes it, and returns a copy on the host."""
        host = np.empty(self.shape, self.dtype)
        self._read(_as_bytes(host))
        return host

    def write(self, host: ArrayLike) -> None:
        """Copies in an array of the same shape and dtype from the host, after the work that uses this one."""
        source = np.asarray(host, order="C")
        if source.dtype != self.dtype:
            raise TypeError(f"cannot write {source.dtype} into an array of {self.dtype}; convert it with `.astype`")
        if source.shape != self.shape:
            raise ValueError(f"cannot write an array of shape {source.shape} into one of shape {self.shape}")
        self._write(_as_bytes(source))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no axes has no length")
        return self._shape[0]

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("an okl.Array is not copied in silence; use `to_numpy`, or `numpy.from_dlpack` on the CPU")

    def __dlpack_device__(self) -> tuple[int, int]:
        if self._location is None:
            raise BufferError(f"the memory of {self._device.mode} cannot be shared; copy it with `to_numpy`")
        return self._location

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Waits for the device, so that any `stream` sees the data, and shares the array."""
        if dl_device is None:
            dl_device = self.__dlpack_device__()
        if dl_device == self._location and not copy:
            return self._export(max_version is not None and max_version[0] >= 1)
        if dl_device == (CPU, 0) and copy is not False:
            return self.to_numpy().__dlpack__()
        raise BufferError("an okl.Array can be shared on its own device, or copied to the CPU")

    def __repr__(self) -> str:
        return f"<okl.Array of {self.dtype}, shape {self.shape}, on {self._device.mode}>"


def zeros(device: Device, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Allocates an array. As in NumPy, the axes of a subarray dtype join the shape."""
    array = Array(device._native, shape + dtype.shape, dtype.base)
    array._device = device
    array._dtype = dtype.base
    return array


def _as_bytes(contiguous: NDArray[Any]) -> NDArray[np.uint8]:
    return contiguous.reshape(-1).view(np.uint8)
