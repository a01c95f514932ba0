"""Arrays of PyTorch, CuPy and JAX on an NVIDIA GPU."""

import os
import time
import weakref

import numpy as np
import pytest
from conftest import build

import okl

N = 1024
# `slowCopy` then takes about a tenth of a second.
ROUNDS = 5_000_000


@pytest.fixture
def torch(cuda):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(cuda):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return jax


@pytest.fixture
def axpy(cuda):
    return build(cuda, "axpy", real="float")


@pytest.fixture
def slow_copy(cuda):
    kernel = build(cuda, "slowCopy")
    # A kernel's first launch loads it, which may wait for the device and so hide a race.
    kernel(1, 0, 0, cuda.zeros(1, np.float32), cuda.zeros(1, np.float32))
    cuda.finish()
    return lambda x, y: kernel(N, ROUNDS, 0, x, y)


def tensors(torch, *values, n=N):
    made = [torch.full((n,), float(value), device="cuda") for value in values]
    torch.cuda.synchronize()
    return made


def test_tensors_are_used_in_place(torch, axpy):
    x = torch.arange(4.0, device="cuda", requires_grad=True)
    y = torch.ones(6, device="cuda")
    axpy(4, 2.0, x, y[1:5])
    axpy(0, 2.0, x[:0], torch.empty(0, device="cuda"))
    assert y.tolist() == [1, 1, 3, 5, 7, 1]


def test_arrays_of_another_device_are_refused(torch, cupy, cpu, axpy):
    [y] = tensors(torch, 0)
    for on_host in [torch.ones(N), torch.ones(N).pin_memory(), np.ones(N, np.float32)]:
        with pytest.raises(okl.ArgumentError, match=r"`x`.*on the CPU, but the kernel runs on CUDA device 0"):
            axpy(N, 1.0, on_host, y)
    for on_gpu in [y, cupy.ones(N, np.float32)]:
        with pytest.raises(okl.ArgumentError, match=r"`x`.*on CUDA device 0, but the kernel runs on the CPU"):
            build(cpu, "axpy", real="float")(N, 1.0, on_gpu, np.zeros(N, np.float32))


def test_a_launch_goes_to_the_current_stream_of_pytorch(torch, slow_copy):
    x, y = tensors(torch, 0, 0)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(400_000_000)
        x.fill_(3)
        slow_copy(x, y)
        x.fill_(5)
        assert not stream.query()
        assert y.tolist() == [3] * N


def test_our_stream_is_ordered_with_that_of_pytorch(torch, cuda, slow_copy):
    x, y = tensors(torch, 0, 0)
    with torch.cuda.stream(torch.cuda.Stream()), cuda.create_stream():
        torch.cuda._sleep(400_000_000)
        x.fill_(3)
        slow_copy(x, y)
        x.fill_(5)
        assert y.tolist() == [3] * N


def test_two_libraries_on_two_streams_are_ordered(torch, cupy, slow_copy):
    [y] = tensors(torch, 0)
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        x = cupy.full(N, 3, np.float32)
        slow_copy(x, y)
        x.fill(5)
        assert y.tolist() == [3] * N

        torch.cuda._sleep(400_000_000)
        y.fill_(7)
        slow_copy(y, x)
        assert x.get().tolist() == [7] * N


def test_a_tensor_is_kept_until_its_work_is_done(torch, cuda, slow_copy):
    x, y = tensors(torch, 3, 0)
    reference = weakref.ref(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        slow_copy(x, y)
    del x
    # PyTorch would hand out the same memory, and fill it on another stream at once.
    others = [torch.full((N,), 5.0, device="cuda") for _ in range(8)]
    assert reference() is not None
    cuda.finish()
    assert reference() is None
    assert y.tolist() == [3] * N
    del others


def test_a_large_tensor_is_released_with_no_further_call(torch, slow_copy):
    x, y = tensors(torch, 3, 0, n=1 << 24)
    slow_copy(x, y)
    reference = weakref.ref(x)
    del x
    deadline = time.monotonic() + 10
    while reference() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert reference() is None
    assert y[:N].tolist() == [3] * N


def test_temporaries_do_not_fill_the_device(torch, cuda, axpy):
    total = torch.cuda.get_device_properties(0).total_memory
    n = total // 400
    [y] = tensors(torch, 0, n=n)
    torch.cuda.reset_peak_memory_stats()
    for _ in range(300):
        axpy(n, 1.0, torch.ones(n, device="cuda"), y)
    assert y[-1].item() == 300
    assert torch.cuda.max_memory_allocated() < total / 8
    cuda.finish()


def test_pytorch_can_capture_launches_in_a_graph(torch, axpy):
    n = 1 << 24
    x, y = tensors(torch, 1, 0, n=n)
    axpy(n, 1.0, x, y)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(40):
            axpy(n, 1.0, x * 2, y)
        # The launch before the capture is let go of meanwhile.
        time.sleep(0.05)
    graph.replay()
    assert y[-1].item() == 81


def test_a_recording_of_tensors_replays_on_the_current_stream(torch, cuda, axpy):
    x, y = tensors(torch, 0, 0)
    with cuda.record() as steps:
        for _ in range(5):
            axpy(N, 1.0, x, y)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.fill_(2)
        steps.replay()
        assert y.tolist() == [10] * N


def test_tuning_on_tensors(torch, axpy):
    x, y = tensors(torch, 1, 0)
    with torch.cuda.stream(torch.cuda.Stream()):
        fastest = okl.Tuner(axpy, {"BLOCK": [64, 256]}).build(N, 2.0, x, y)
        assert fastest.time(N, 2.0, x, y) > 0
        assert y.tolist() == [2] * N


def test_cupy_arrays_outlive_their_stream(cupy, cuda, slow_copy):
    with cupy.cuda.Stream(non_blocking=True):
        y = cupy.zeros(N, np.float32)
        slow_copy(cupy.full(N, 3, np.float32), y)
    cuda.finish()
    assert y.get().tolist() == [3] * N
    with pytest.raises(okl.ArgumentError, match=r"`y`.*strided"):
        slow_copy(y, cupy.zeros(2 * N, np.float32)[::2])


def test_jax_arrays_are_waited_for_and_only_read(jax, cuda, slow_copy):
    x = jax.numpy.full(N, 3, np.float32)
    y = cuda.zeros(N, np.float32)
    slow_copy(x * 2, y)
    assert y.to_numpy().tolist() == [6] * N
    with pytest.raises(okl.ArgumentError, match=r"`y`.*read-only"):
        slow_copy(y, x)


def test_an_unknown_library_is_waited_for(torch, slow_copy):
    class Wrapper:
        def __init__(self, tensor):
            self.__dlpack__ = tensor.__dlpack__
            self.__dlpack_device__ = tensor.__dlpack_device__

    x, y = tensors(torch, 3, 0)
    with torch.cuda.stream(torch.cuda.Stream()):
        slow_copy(Wrapper(x), Wrapper(y))
        assert y.tolist() == [3] * N


@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_our_arrays_are_shared(request, library, cuda, slow_copy):
    module = request.getfixturevalue(library)
    from_dlpack = module.numpy.from_dlpack if library == "jax" else module.from_dlpack
    y = cuda.zeros((2, N // 2), np.float32)
    with cuda.create_stream():
        slow_copy(cuda.upload(np.full(N, 3, np.float32)), y)
        shared = from_dlpack(y)
    del y
    assert shared.tolist() == [[3] * (N // 2)] * 2
