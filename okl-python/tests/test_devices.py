"""Device arrays, streams, recordings, timing and threads."""

import gc
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import KERNELS, build, open_device

import okl


def test_a_device_opens_by_name_or_by_properties():
    assert okl.Device("serial").mode == "Serial"
    assert okl.Device({"mode": "OpenMP"}).mode == "OpenMP"
    assert repr(okl.Device("{mode: 'Serial'}")) == "okl.Device(\"{mode: 'Serial'}\")"
    assert okl.Device().mode in [
        okl.Device(properties).mode for properties in okl.devices() if "SYCL" not in properties
    ]
    with pytest.raises(ValueError, match="there is no mode `Abacus`"):
        okl.Device("Abacus")


def test_device_arrays(device):
    x = device.upload(np.arange(6.0).reshape(3, 2).T)
    y = device.zeros((2, 3))
    assert (y.shape, y.dtype, len(y), y.nbytes, y.device) == ((2, 3), np.float64, 2, 48, device)
    y.write(np.ones((2, 3)))
    build(device, "axpy")(6, 2.0, x, y)
    assert y.to_numpy().tolist() == [[1, 5, 9], [3, 7, 11]]
    assert np.from_dlpack(y, device="cpu").tolist() == [[1, 5, 9], [3, 7, 11]]
    assert device.zeros(0).to_numpy().shape == (0,)
    assert device.upload(np.float32(3)).to_numpy() == 3


def test_a_device_array_converts_nothing(cpu):
    array = cpu.zeros(2, np.float32)
    with pytest.raises(TypeError, match="cannot write float64"):
        array.write(np.zeros(2))
    with pytest.raises(ValueError, match="shape"):
        array.write(np.zeros((1, 2), np.float32))
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(array)
    with pytest.raises(TypeError, match="Python objects"):
        cpu.zeros(1, object)
    with pytest.raises(ValueError, match="negative"):
        cpu.zeros(-1)
    with pytest.raises(MemoryError):
        cpu.zeros(2**58)


def test_an_exported_array_is_shared_and_outlives_its_device():
    device = okl.Device("Serial")
    array = device.zeros((2, 3))
    array.__dlpack__()
    view = np.from_dlpack(array)
    device.build_kernel(KERNELS, "axpy")(6, 2.0, np.arange(6.0), array)
    del array, device
    gc.collect()
    assert view.tolist() == [[0, 2, 4], [6, 8, 10]]


def test_opencl_memory_cannot_be_shared():
    with pytest.raises(BufferError, match="to_numpy"):
        np.from_dlpack(open_device("OpenCL").zeros(1))


def test_streams_wait_for_each_other_where_they_conflict(device):
    axpy = build(device, "axpy")
    n = 1 << 16
    x = device.upload(np.ones(n))
    y = device.zeros(n)
    with device.create_stream() as first:
        axpy(n, 2.0, x, y)
        with device.create_stream():
            axpy(n, 1.0, y, x)
        axpy(n, 1.0, x, y)
    assert (y.to_numpy() == 5).all()
    first.finish()


def test_a_recording_runs_only_when_replayed(device):
    axpy = build(device, "axpy")
    y = device.zeros(3)
    with device.record() as steps:
        for _ in range(5):
            axpy(3, 1.0, device_ones(device), y)
    assert not y.to_numpy().any()
    steps.replay()
    steps.replay()
    assert y.to_numpy().tolist() == [10] * 3


def device_ones(device):
    """Another thread may use the device while this one records."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(device.upload, np.ones(3)).result()


def test_a_recording_keeps_numpy_arrays_alive(cpu, axpy):
    x = np.ones(3)
    y = np.zeros(3)
    with cpu.record() as steps:
        axpy(3, 2.0, x, y)
    x[:] = 4
    reference = weakref.ref(x)
    del x
    steps.replay()
    assert y.tolist() == [8] * 3
    del steps
    assert reference() is None


def test_a_failed_recording_ends(cpu, axpy):
    y = cpu.zeros(1)
    with pytest.raises(ValueError, match="while recording"), cpu.record() as steps:
        y.to_numpy()
    with pytest.raises(ValueError, match="nothing to replay"):
        steps.replay()
    axpy(1, 1.0, np.ones(1), y)
    assert y.to_numpy() == 1


def test_a_timer_holds_a_kernel_s_own_time(device):
    y = device.zeros(1 << 16)
    x = device.upload(np.ones(1 << 16))
    axpy = build(device, "axpy")
    with device.timer() as timer:
        seconds = axpy.time(len(x), 1.0, x, y=y)
    assert 0 < seconds < timer.seconds
    assert (y.to_numpy() == 1).all()


def test_check_finds_an_access_out_of_bounds():
    axpy = build(open_device("Check"), "axpy")
    y = np.zeros(8)
    axpy(4, 1.0, np.ones(8), y[:4])
    with pytest.raises(okl.CheckError, match=r"(?s)error\[out-of-bounds\].*kernels.okl:9:"):
        axpy(5, 1.0, np.ones(8), y[:4])
    assert y[4] == 0


def test_any_thread_may_use_a_device(device):
    axpy = build(device, "axpy")
    total = device.zeros(100)

    def work(_):
        with device.create_stream():
            for _ in range(20):
                axpy(100, 1.0, device.upload(np.ones(100)), total)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert (total.to_numpy() == 160).all()


def test_python_goes_on_during_a_launch(cpu):
    source = """
    @kernel void handshake(volatile int *flags) {
      for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) {
        flags[0] = 1;
        for (long turn = 0; turn < 20000000000 && flags[1] == 0; ++turn) {}
        flags[2] = flags[1];
      }
    }"""
    flags = np.zeros(3, np.int32)
    garbage = cpu.zeros(1)
    thread = threading.Thread(target=cpu.build_kernel_from_text(source, "handshake"), args=[flags])
    thread.start()
    while not flags[0] and thread.is_alive():
        time.sleep(0.001)
    # Dropping a handle must not wait for the device either.
    del garbage
    flags[1] = 1
    thread.join()
    assert flags[2] == 1


def test_the_command_is_installed():
    def run(*words):
        return subprocess.run([sys.executable, "-m", "okl", *words], capture_output=True, text=True, check=False)

    ran = run("run", str(KERNELS), "axpy", "--mode", "Serial", "n=3", "a=2", "x=iota:3", "y=zeros:3")
    assert (ran.returncode, ran.stdout) == (0, "y = [0, 2, 4]\n"), ran.stderr
    assert run("translate", "absent.okl").returncode == 1
    assert run("nonsense").returncode == 2
