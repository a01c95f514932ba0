"""What a launch takes, and what it refuses."""

import array
import ctypes
import gc
import weakref

import numpy as np
import pytest
from conftest import build, open_device

import okl

PARTICLE = np.dtype([("position", "f8", 2), ("mass", "f4"), ("id", "i4"), ("tag", "i1")], align=True)


class OnlyDLPack:
    """Hides all of an array but DLPack."""

    def __init__(self, array, location=None):
        self.array = array
        self.location = location or array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.location


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def test_numpy_arrays_are_used_in_place(axpy):
    x = np.arange(6.0).reshape(2, 3)
    y = np.ones(8)
    axpy(x.size, 2.0, x, y[1:7])
    assert y.tolist() == [1, 1, 3, 5, 7, 9, 11, 1]


def test_arguments_may_go_by_name(axpy):
    y = np.zeros(2)
    axpy(2, y=y, x=np.ones(2), a=3)
    assert y.tolist() == [3, 3]


def test_empty_arrays_and_those_with_no_axes(axpy):
    axpy(0, 1.0, np.empty(0), np.empty((3, 0)))
    y = np.array(1.0)
    axpy(1, 2.0, np.array(3.0), y)
    assert y == 7


def test_any_buffer_will_do(axpy):
    y = (ctypes.c_double * 2)(1, 1)
    axpy(2, 2.0, array.array("d", [1, 2]), y)
    assert list(y) == [3, 5]


@pytest.mark.parametrize("wrapper", [OnlyDLPack, OldDLPack])
def test_dlpack_arrays_are_used_in_place_and_let_go(axpy, wrapper):
    y = np.ones((2, 1, 2))
    axpy(4, 2.0, wrapper(np.arange(4.0)), wrapper(y))
    assert y.ravel().tolist() == [1, 3, 5, 7]
    reference = weakref.ref(y)
    del y
    assert reference() is None


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "?"])
def test_every_dtype_meets_its_c_type(cpu, dtype):
    kernel = build(cpu, "axpy", real=np.dtype(dtype))
    y = np.zeros(2, dtype)
    kernel(2, 1, OnlyDLPack(np.ones(2, dtype)), y)
    assert y.tolist() == [1, 1]


def test_numbers_of_python_and_numpy(cpu):
    numbers = build(cpu, "numbers")
    out = np.zeros(5)
    numbers(True, 255, 2**63, 0.5, None, out)
    assert out.tolist() == [1, 255, 2**63, 0.5, 0]
    numbers(np.False_, np.int64(7), np.uint8(1), np.float32(0.25), np.zeros(1, np.float16), out)
    assert out.tolist() == [0, 7, 1, 0.25, 1]
    with pytest.raises(okl.ArgumentError, match=r"`anything`.*object"):
        numbers(True, 0, 0, 0, np.array([None]), out)


def read_only(array):
    array.flags.writeable = False
    return array


def test_a_read_only_array_can_be_read(axpy):
    y = np.zeros(2)
    axpy(2, 1.0, read_only(np.ones(2)), y)
    assert y.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("n", 2.5, "expected `int`, but was given the float 2.5"),
        ("n", 2**31, "`int` cannot hold"),
        ("n", 2**64, "does not fit 64 bits"),
        ("a", "2", "expected `double`, but was given a `str`"),
        ("a", None, "was given None"),
        ("a", np.ones(1), r"`numpy.ndarray`; `.item\(\)`"),
        ("x", [1.0, 2.0], "a `list`; make one with `numpy.array`"),
        ("x", 5, "expected an array of `double`"),
        ("x", np.ones(4, np.float32), r"`double` \(float64\), but was given one of float32; convert"),
        ("x", np.ones(4, np.int64), "one of int64"),
        ("x", np.ones(4, ">f8"), "one of >f8"),
        ("x", np.ones(4, np.complex64), "one of complex64"),
        ("x", np.ones(4, "M8[s]"), "cannot be shared"),
        ("x", bytes(32), "a `bytes` of another type"),
        ("x", OnlyDLPack(np.ones(4, np.float32)), "expected an array of `double`"),
        ("x", np.ones(8)[::2], "strided.*ascontiguousarray"),
        ("x", np.ones(4)[::-1], "strided"),
        ("x", np.ones((2, 2)).T, "strided"),
        ("x", np.broadcast_to(1.0, 4), "strided"),
        ("x", OnlyDLPack(np.ones((2, 2)).T), "strided"),
        ("x", np.ones(33, np.uint8)[1:].view(np.float64), "not aligned to 8 bytes"),
        ("x", OnlyDLPack(np.ones(4), (2, 1)), "is on CUDA device 1, but the kernel runs on the CPU; move it"),
        ("y", read_only(np.ones(4)), "read-only.*declare the parameter `const`"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(axpy, name, value, message):
    y = np.zeros(4)
    arguments = {"n": 4, "a": 1.0, "x": np.ones(4), "y": y, name: value}
    with pytest.raises(okl.ArgumentError, match=f"^argument `{name}` of `axpy`: .*{message}"):
        axpy(**arguments)
    assert not y.any()


def test_dlpack_can_mark_an_array_read_only(axpy):
    pytest.importorskip("numpy", minversion="2.1")
    with pytest.raises(okl.ArgumentError, match=r"`y`.*read-only"):
        axpy(1, 1.0, np.ones(1), OnlyDLPack(read_only(np.ones(1))))


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((0, 1, None), {}, "was not given `y`"),
        ((0, 1, None, None, None), {}, "takes 4 arguments, but was given 5"),
        ((0, 1, None, None), {"z": 1}, "has no parameter `z`"),
        ((0, 1, None, None), {"n": 1}, "was given `n` twice"),
    ],
)
def test_arguments_must_match_the_parameters(axpy, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        axpy(*args, **kwargs)


def test_an_array_of_another_device_is_refused(axpy):
    with pytest.raises(okl.ArgumentError, match=r"`x`.*another device"):
        axpy(1, 1.0, okl.Device("Serial").zeros(1), np.zeros(1))


def test_opencl_takes_only_its_own_arrays():
    with pytest.raises(okl.ArgumentError, match=r"`x`.*on the CPU.*device.upload"):
        build(open_device("OpenCL"), "axpy")(1, 1.0, np.ones(1), np.zeros(1))


def push_arguments(cpu, **changes):
    step = np.array(((0, 0.5), 0, 0, 7), PARTICLE)[()]
    weights = np.array([0, 0, 0, 2], np.float32)
    out = cpu.zeros((3, 4), np.float32)
    return {"n": 3, "step": step, "weights": weights, "particles": np.ones(3, PARTICLE), "out": out} | changes


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_structs_and_vectors(cpu, is_uploaded):
    particles = np.ones(3, PARTICLE)
    arguments = push_arguments(cpu, particles=cpu.upload(particles) if is_uploaded else particles)
    build(cpu, "push")(**arguments)
    if is_uploaded:
        particles = arguments["particles"].to_numpy()
    assert particles["position"].tolist() == [[1, 1.5]] * 3
    assert particles["tag"].tolist() == [7] * 3
    assert arguments["out"].to_numpy().tolist() == [[0, 0, 0, 2]] * 3


def particles(*fields, align=True):
    return np.zeros(3, np.dtype([("position", "f8", 2), *fields, ("tag", "i1")], align=align))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("particles", particles(("mass", "f4"), ("id", "i4"), align=False), "25 bytes, not 32.*align=True"),
        ("particles", particles(("id", "i4"), ("mass", "f4")), "`mass` is at byte 16"),
        ("particles", particles(("mass", "f4"), ("id", "f4")), "`id` is `int` in the kernel"),
        ("particles", particles(("mass", ">f4"), ("id", "i4")), "`mass` is `float` in the kernel"),
        ("particles", np.zeros(12), "structured dtype"),
        ("step", particles(("mass", "i4"), ("id", "i4"))[0], "`mass` is `float` in the kernel"),
        ("step", np.zeros(2, PARTICLE), "32 bytes.*64 bytes"),
        ("weights", (1, 2, 3, 4), "a `tuple`; pass a NumPy"),
        ("weights", np.zeros(2), "one of float64"),
        ("out", np.zeros(13, np.float32), "13 numbers, but each `float4` takes 4"),
    ],
)
def test_a_struct_is_compared_field_by_field(cpu, name, value, message):
    with pytest.raises(okl.ArgumentError, match=f"`{name}` of `push`: .*{message}"):
        build(cpu, "push")(**push_arguments(cpu, **{name: value}))


def test_pytorch_on_the_cpu(axpy):
    torch = pytest.importorskip("torch")
    x = torch.arange(4, dtype=torch.float64, requires_grad=True)
    y = torch.ones(6, dtype=torch.float64)
    axpy(4, 2.0, x, y[1:5])
    assert y.tolist() == [1, 1, 3, 5, 7, 1]

    refused = {"strided": y[::2], "torch.float32": y.float(), "cannot be shared": y.to_sparse()}
    for message, tensor in refused.items():
        with pytest.raises(okl.ArgumentError, match=f"`y`.*{message}"):
            axpy(1, 1.0, x, tensor)
    with pytest.raises(okl.ArgumentError, match=r"`a`.*item"):
        axpy(1, torch.tensor(1.0), x, y)

    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_jax_on_the_cpu_can_only_be_read(cpu):
    jax = pytest.importorskip("jax")
    axpy = build(cpu, "axpy", real="float")
    x = jax.device_put(np.arange(3, dtype=np.float32), jax.devices("cpu")[0])
    y = np.zeros(3, np.float32)
    axpy(3, 2.0, x, y)
    assert y.tolist() == [0, 2, 4]
    with pytest.raises(okl.ArgumentError, match=r"`y`.*read-only"):
        axpy(3, 2.0, y, x)


def test_short_floats_and_complex_numbers():
    source = """@kernel void turn(int n, float16_t scale, std::complex<double> by, const float16_t *h, T *z) {
      for (int i = 0; i < n; ++i; @tile(8, @outer, @inner)) z[i] *= T(by) * (scale * h[i]);
    }"""
    device = okl.Device("Serial")
    turn = device.build_kernel_from_text(source, "turn", defines={"T": np.complex64})
    h = np.array([0.5, 3], np.float16)
    z = np.array([1 + 2j, 1], np.complex64)
    turn(2, 2.0, 1j, h, z)
    turn(2, 1, np.float32(1), OnlyDLPack(np.ones(2, np.float16)), OnlyDLPack(z))
    assert z.tolist() == [-2 + 1j, 6j]
    assert np.from_dlpack(device.upload(z)).dtype == np.complex64
    for wrong in (z.view(np.float32), z.astype(np.complex128)):
        with pytest.raises(okl.ArgumentError, match=r"expected an array of `std::complex<float>` \(complex64\)"):
            turn(2, 2.0, 1j, h, wrong)
    with pytest.raises(okl.ArgumentError, match="`by`"):
        turn(2, 2.0, np.ones((), np.float32), h, z)
