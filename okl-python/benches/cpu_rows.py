"""A stencil and n-body on NumPy arrays, beside Numba's parallel mode and Warp.

The OKL kernels are those of the main benchmark, as they were written for a GPU. Numba is allowed fast math, without
which it does not vectorise the n-body sum. Warp runs a CPU kernel on one core.
"""

import sys
from pathlib import Path

import numba
import numpy as np
import warp as wp
from timing import median_seconds

import okl

KERNELS = Path(__file__).parents[2] / "benches" / "kernels"
SOFTENING = 0.01
# Each library's idle threads stop spinning within this many seconds.
PAUSE = 0.25
# Waking the threads after that pause is spread over this many launches.
LAUNCHES = 5


@numba.njit(parallel=True, fastmath=True)
def numba_stencil(u, out):
    n = u.shape[0]
    for k in numba.prange(1, n - 1):
        for j in range(1, n - 1):
            for i in range(1, n - 1):
                within_plane = u[k, j, i - 1] + u[k, j, i + 1] + u[k, j - 1, i] + u[k, j + 1, i]
                out[k, j, i] = within_plane + u[k - 1, j, i] + u[k + 1, j, i] - 6 * u[k, j, i]


@wp.kernel(enable_backward=False)
def warp_stencil(u: wp.array3d(dtype=wp.float64), out: wp.array3d(dtype=wp.float64)):
    plane, row, column = wp.tid()
    k = plane + 1
    j = row + 1
    i = column + 1
    within_plane = u[k, j, i - 1] + u[k, j, i + 1] + u[k, j - 1, i] + u[k, j + 1, i]
    out[k, j, i] = within_plane + u[k - 1, j, i] + u[k + 1, j, i] - wp.float64(6.0) * u[k, j, i]


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def numba_nbody(softening, bodies, out):
    n = len(bodies) // 4
    for i in numba.prange(n):
        ax = ay = az = np.float32(0)
        for j in range(n):
            dx = bodies[4 * j] - bodies[4 * i]
            dy = bodies[4 * j + 1] - bodies[4 * i + 1]
            dz = bodies[4 * j + 2] - bodies[4 * i + 2]
            inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + softening)
            pull = bodies[4 * j + 3] * inverse * inverse * inverse
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        out[i, 0] = ax
        out[i, 1] = ay
        out[i, 2] = az


@wp.kernel(enable_backward=False)
def warp_nbody(softening: float, bodies: wp.array(dtype=wp.vec4), out: wp.array(dtype=wp.vec3)):
    i = wp.tid()
    body = bodies[i]
    total = wp.vec3()
    for j in range(bodies.shape[0]):
        other = bodies[j]
        offset = wp.vec3(other[0] - body[0], other[1] - body[1], other[2] - body[2])
        inverse = 1.0 / wp.sqrt(wp.dot(offset, offset) + softening)
        total += other[3] * inverse * inverse * inverse * offset
    out[i] = total


def shared_with_warp(array, dtype):
    return wp.array(array, dtype=dtype, device="cpu", copy=False)


def seconds_per_launch(contenders, out, is_right, rounds):
    for name, launch in contenders.items():
        out.fill(np.nan)
        launch()
        assert is_right(), f"{name} gives a wrong result"

    def repeated(launch):
        return lambda: [launch() for _ in range(LAUNCHES)]

    times = median_seconds({name: repeated(launch) for name, launch in contenders.items()}, rounds, PAUSE)
    return {name: seconds / LAUNCHES for name, seconds in times.items()}


def stencil(device, n, rounds):
    u = np.random.default_rng(0).random((n, n, n))
    out = np.empty_like(u)
    inside = np.s_[1:-1, 1:-1, 1:-1]
    expected = sum(np.roll(u, shift, axis) for shift in (-1, 1) for axis in range(3)) - 6 * u

    ours = device.build_kernel(KERNELS / "stencil.okl", "stencil")
    warp_arrays = [shared_with_warp(u, wp.float64), shared_with_warp(out, wp.float64)]
    contenders = {
        "okl": lambda: ours(n, u, out),
        "Numba": lambda: numba_stencil(u, out),
        "Warp": lambda: wp.launch(warp_stencil, (n - 2,) * 3, warp_arrays, device="cpu"),
    }
    return seconds_per_launch(contenders, out, lambda: np.allclose(out[inside], expected[inside]), rounds)


def nbody(device, n, rounds):
    bodies = np.random.default_rng(0).random((n, 4), np.float32)
    out = np.empty((n, 3), np.float32)
    sample = np.s_[::61]
    offsets = bodies[np.newaxis, :, :3].astype(np.float64) - bodies[sample, np.newaxis, :3]
    pulls = bodies[:, 3] * ((offsets**2).sum(axis=2) + SOFTENING) ** -1.5
    expected = (pulls[..., np.newaxis] * offsets).sum(axis=1)

    def is_right():
        error = np.linalg.norm(out[sample] - expected) / np.linalg.norm(expected)
        return error < 1e-4 and np.isfinite(out).all()

    ours = device.build_kernel(KERNELS / "nbody.okl", "nbody")
    warp_arguments = [SOFTENING, shared_with_warp(bodies, wp.vec4), shared_with_warp(out, wp.vec3)]
    contenders = {
        "okl": lambda: ours(n, SOFTENING, bodies, out),
        "Numba": lambda: numba_nbody(np.float32(SOFTENING), bodies.ravel(), out),
        "Warp": lambda: wp.launch(warp_nbody, n, warp_arguments, device="cpu"),
    }
    return seconds_per_launch(contenders, out, is_right, rounds)


def rows(quick):
    wp.config.log_level = wp.LOG_WARNING
    device = okl.Device("OpenMP")
    versions = f"Numba {numba.__version__} on {numba.get_num_threads()} threads, Warp {wp.__version__}"
    print(f"{device.name}; {versions}", file=sys.stderr)
    side, bodies, rounds = (32, 256, 1) if quick else (256, 8192, 7)
    yield f"A 7-point stencil on {side}³ doubles", stencil(device, side, rounds)
    yield f"N-body with {bodies} bodies", nbody(device, bodies, rounds)
