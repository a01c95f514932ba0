"""What a launch and a build cost on an NVIDIA GPU, beside CuPy's RawKernel and Triton."""

import importlib.util
import itertools
import sys
import tempfile
from pathlib import Path

import cupy
import numpy as np
import torch
import triton
from timing import median_seconds

import okl

N = 1024
BLOCK = 256
GRID = (N // BLOCK,)

# Each adds `a * x + CHANGE` to `y`.
OKL_SOURCE = """
@kernel void axpy(const int n, const float a, const float *x, float *y) {
  for (int i = 0; i < n; ++i; @tile(256, @outer, @inner)) y[i] += a * x[i] + CHANGE;
}"""

CUDA_SOURCE = """
extern "C" __global__ void axpy(const int n, const float a, const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i] + CHANGE;
}"""

TRITON_SOURCE = """
import triton
import triton.language as tl

@triton.jit
def axpy(n, a, x, y):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    inside = i < n
    tl.store(y + i, tl.load(y + i, inside) + a * tl.load(x + i, inside) + CHANGE, inside)
"""


def okl_kernel(device, change):
    return device.build_kernel_from_text(OKL_SOURCE.replace("CHANGE", str(change)), "axpy")


def cupy_kernel(change):
    return cupy.RawKernel(CUDA_SOURCE.replace("CHANGE", str(change)), "axpy")


def triton_kernel(folder, change):
    """Triton reads a kernel's source from its file."""
    path = Path(folder, f"axpy_{change}.py")
    path.write_text(TRITON_SOURCE.replace("CHANGE", str(change)))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.axpy


def small_launch(device, folder, launches, rounds):
    """Each peer's arguments are made ahead wherever they can be, and each loop ends with a wait."""
    x = torch.ones(N, device="cuda")
    y = torch.zeros(N, device="cuda")
    cupy_x = cupy.from_dlpack(x)
    cupy_y = cupy.from_dlpack(y)
    ours = okl_kernel(device, 0)
    raw = cupy_kernel(0)
    jitted = triton_kernel(folder, 0)
    block = (BLOCK,)
    n = np.int32(N)
    a = np.float32(2)

    def with_okl():
        for _ in range(launches):
            ours(N, 2.0, x, y)
        torch.cuda.synchronize()

    def with_cupy_on_addresses():
        for _ in range(launches):
            raw(GRID, block, (n, a, x.data_ptr(), y.data_ptr()))
        torch.cuda.synchronize()

    def with_cupy_on_its_arrays():
        for _ in range(launches):
            raw(GRID, block, (n, a, cupy_x, cupy_y))
        torch.cuda.synchronize()

    def with_triton():
        for _ in range(launches):
            jitted[GRID](N, 2.0, x, y)
        torch.cuda.synchronize()

    contenders = {
        "okl": with_okl,
        "CuPy, on the tensors' addresses": with_cupy_on_addresses,
        "CuPy, on its own arrays": with_cupy_on_its_arrays,
        "Triton": with_triton,
    }
    times = median_seconds(contenders, rounds)
    assert y.tolist() == [2 * launches * (1 + rounds) * len(contenders)] * N
    return {name: seconds / launches for name, seconds in times.items()}


def changed_source(device, folder, rounds):
    """Each run has a source that no cache has seen, in a process whose compilers are loaded."""
    x = torch.ones(N, device="cuda")
    changes = itertools.count(1)

    def first_result(launch):
        change = next(changes)
        y = torch.zeros(N, device="cuda")
        launch(change, y)
        assert y[-1].item() == 2 + change

    def with_okl(change, y):
        okl_kernel(device, change)(N, 2.0, x, y)

    def with_cupy(change, y):
        cupy_kernel(change)(GRID, (BLOCK,), (np.int32(N), np.float32(2), x.data_ptr(), y.data_ptr()))

    def with_triton(change, y):
        triton_kernel(folder, change)[GRID](N, 2.0, x, y)

    contenders = {
        "okl": lambda: first_result(with_okl),
        "CuPy": lambda: first_result(with_cupy),
        "Triton": lambda: first_result(with_triton),
    }
    return median_seconds(contenders, rounds)


def rows(quick):
    device = okl.Device("CUDA")
    versions = f"PyTorch {torch.__version__}, CuPy {cupy.__version__}, Triton {triton.__version__}"
    print(f"{device.name}; {versions}", file=sys.stderr)
    launches, rounds = (10, 1) if quick else (5000, 15)
    with tempfile.TemporaryDirectory() as folder:
        yield "A small launch on PyTorch tensors", small_launch(device, folder, launches, rounds)
        yield "From a changed source to the first result", changed_source(device, folder, rounds)
