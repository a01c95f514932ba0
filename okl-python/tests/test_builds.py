"""Options, diagnostics, logs, tuning and Ctrl-C."""

import logging
import math
import os
import pickle
import signal
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import KERNELS, build

import okl

FAULTY = """
@kernel void faulty(int *x) {
  for (int i = 0; i < 8; ++i; @tile(8, @outer, @inner))
    x[i] = missingInConstant;
}"""


def line_with(word):
    """The first line of this file that has the word."""
    lines = Path(__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if word in line)


def build_error(device, text):
    with pytest.raises(okl.BuildError) as caught:
        device.build_kernel_from_text(text, "faulty")
    return caught.value


def test_an_error_is_at_the_line_of_the_python_file(cpu):
    error = build_error(cpu, FAULTY)
    line = line_with("missingInConstant")
    assert (error.filename, error.lineno) == (__file__, line)
    assert f"{__file__}:{line}:12" in str(error)
    assert pickle.loads(pickle.dumps(error)).lineno == line


def test_the_line_is_found_after_formatting(cpu):
    size = 8
    text = textwrap.dedent(f"""\
        @kernel void faulty(int *x) {{
          for (int i = 0; i < {size}; ++i; @tile(8, @outer, @inner)) {{
            printf("%d\\n", i);
            x[i] = missingInFormatted;
          }}
        }}
        """)
    assert build_error(cpu, text).lineno == line_with("missingInFormatted")


def test_the_column_counts_from_the_start_of_the_python_line(cpu):
    error = build_error(cpu, "@kernel void faulty(missingOnOneLine x) {}")
    assert f"{__file__}:{line_with('missingOnOneLine')}:51" in str(error)


def test_assembled_text_counts_its_own_lines(cpu):
    error = build_error(cpu, "typedef int first;\ntypedef int second;" + FAULTY)
    assert error.lineno == 5
    assert "(text given at line" in error.filename


def test_a_warning_is_at_the_line_of_the_python_file(cpu):
    text = """
    #warning mindTheGap
    @kernel void warns(int *x) { for (int i = 0; i < 8; ++i; @tile(8, @outer, @inner)) x[i] = 0; }"""
    with pytest.warns(okl.OklWarning, match="Gap") as caught:
        cpu.build_kernel_from_text(text, "warns")
    assert (caught[0].filename, caught[0].lineno) == (__file__, line_with("mindTheGap"))


def test_a_misspelt_property_warns_at_the_call(cpu):
    with pytest.warns(okl.OklWarning, match="did you mean `defines`") as caught:
        cpu.build_kernel(KERNELS, "axpy", properties={"defimes": {"N": 1}})
    assert caught[0].filename == __file__


def test_what_is_missing_is_named(cpu):
    with pytest.raises(FileNotFoundError, match=r"absent\.okl"):
        cpu.build_kernel("absent.okl", "axpy")
    with pytest.raises(okl.BuildError, match=r"no kernel is named `axpby`.*axpy"):
        cpu.build_kernel(KERNELS, "axpby")
    with pytest.raises(TypeError, match="the macro `real`"):
        cpu.build_kernel(KERNELS, "axpy", defines={"real": [1]})


def test_options_reach_the_kernel_and_the_build_is_logged(cpu, tmp_path, caplog):
    (tmp_path / "header.h").write_text("#define INCLUDED 5\n")
    text = """
    #include "header.h"
    @kernel void values(real *x) {
      for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) {
        x[0] = 1 / WHOLE; x[1] = FLAG; x[2] = LOWEST; x[3] = INCLUDED; x[4] = TWICE(PROPERTY);
      }
    }"""
    defines = {"real": np.float32, "WHOLE": 2.0, "FLAG": True, "LOWEST": -math.inf, "TWICE(x)": "(2 * (x))"}
    properties = {"defines": {"PROPERTY": 3, "WHOLE": 4}}
    with caplog.at_level(logging.INFO, "okl"):
        kernel = cpu.build_kernel_from_text(
            text, "values", defines=defines, include_paths=[tmp_path], compiler_flags="-O1", properties=properties
        )
    x = np.zeros(5, np.float32)
    kernel(x)
    assert x.tolist() == [0.5, 1, -math.inf, 5, 6]
    assert repr(kernel) == "<okl.Kernel values(float *x) on Serial>"
    assert any(record.name == "okl" and record.message.startswith("built: ") for record in caplog.records)


def test_a_search_judges_each_variant_and_leaves_the_arrays(cpu):
    out = np.ones(100, np.int32)
    tuner = okl.Tuner(build(cpu, "count"), {"BLOCK": [8, 16], "SKEW": [0, 1]}, where="BLOCK + SKEW < 17")
    trials = tuner.search(100, out=out)
    assert [trial.status for trial in trials] == ["timed", "timed", "differs"]
    assert trials[2].defines == {"BLOCK": "8", "SKEW": "1"}
    assert "out[0]" in trials[2].reason
    assert (out == 1).all()

    fastest = tuner.build(100, out)
    assert fastest.defines == trials[0].defines
    fastest(100, out)
    assert out.tolist() == list(range(1, 101))


def test_a_variant_with_other_parameters_is_skipped(axpy):
    trials = okl.Tuner(axpy, {"real": ["double", "float"]}).search(4, 1.0, np.ones(4), np.zeros(4))
    assert trials[1].status == "skipped"
    assert "its parameters are not those of" in trials[1].reason


def interrupt_when(condition):
    def watch():
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


@pytest.fixture
def default_signal_handler():
    # A shell starts its background jobs with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("default_signal_handler")
def test_ctrl_c_ends_a_build(cpu, axpy, tmp_path):
    compiler = tmp_path / "slow-c++"
    script = f"""\
        #!/bin/sh
        cd '{tmp_path}'
        touch started
        for turn in $(seq 600); do [ -e released ] || sleep 0.1; done
        touch ended
        exit 1
        """
    compiler.write_text(textwrap.dedent(script))
    compiler.chmod(0o755)

    interrupt_when((tmp_path / "started").exists)
    with pytest.raises(KeyboardInterrupt):
        cpu.build_kernel(KERNELS, "axpy", properties={"compiler": compiler})
    assert not (tmp_path / "ended").exists()
    (tmp_path / "released").touch()

    y = np.zeros(1)
    axpy(1, 1.0, np.ones(1), y)
    assert y == 1


@pytest.mark.usefixtures("default_signal_handler")
def test_ctrl_c_ends_a_search(cpu, caplog):
    out = np.zeros(8, np.int32)
    tuner = okl.Tuner(build(cpu, "count"), {"BLOCK": range(1, 201)})
    caplog.clear()
    interrupt_when(lambda: caplog.records)
    with caplog.at_level(logging.INFO, "okl"):
        with pytest.raises(KeyboardInterrupt):
            tuner.search(8, out)
        cpu.finish()
    assert len(caplog.records) < 200
    assert not out.any()
