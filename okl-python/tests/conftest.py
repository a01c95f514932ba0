"""Devices and kernels for the tests. A test that needs an absent back end or library is skipped, with the reason."""

import functools
import os
from pathlib import Path

import pytest

import okl

KERNELS = Path(__file__).with_name("kernels.okl")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["OCCA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@functools.cache
def open_device(mode):
    try:
        return okl.Device(mode)
    except okl.UnavailableError as error:
        if mode in os.environ.get("OKL_REQUIRE", "").split(","):
            raise
        pytest.skip(str(error))


@functools.cache
def build(device, name, **defines):
    return device.build_kernel(KERNELS, name, defines=defines)


@pytest.fixture
def cpu():
    return open_device("Serial")


@pytest.fixture
def cuda():
    return open_device("CUDA")


@pytest.fixture(params=["Serial", "OpenMP", "OpenCL", "SYCL", "CUDA", "HIP"])
def device(request):
    return open_device(request.param)


@pytest.fixture
def axpy(cpu):
    return build(cpu, "axpy")
