"""The examples, which check their own answers."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(monkeypatch, name, *words):
    monkeypatch.setattr(sys, "argv", [name, *words])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_simulation_draws_its_picture(monkeypatch, tmp_path):
    pytest.importorskip("PIL")
    picture = tmp_path / "pattern.png"
    run(monkeypatch, "reaction_diffusion.py", str(picture))
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_pytorch_operation_has_the_right_gradients(monkeypatch, capsys):
    pytest.importorskip("torch")
    run(monkeypatch, "torch_swiglu.py")
    assert "gradients agree" in capsys.readouterr().out
