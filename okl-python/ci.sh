#!/usr/bin/env bash
# The checks of the Python package, on a debug wheel in a new virtual environment.
# PyTorch, CuPy and JAX take gigabytes, so they are not installed: pytest lists the tests that it skips for that.
set -euo pipefail
cd "$(dirname "$0")"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONDONTWRITEBYTECODE=1 RUFF_NO_CACHE=true MYPY_CACHE_DIR=$scratch/mypy

python3 -m venv "$scratch/environment"
source "$scratch/environment/bin/activate"
pip install --quiet --disable-pip-version-check --no-compile \
  maturin==1.17.0 mypy==2.5.0 ruff==0.17.8 pytest==9.2.0 numpy pillow

ruff check --config pyproject.toml ..
ruff format --config pyproject.toml --check ..
mypy

maturin build --quiet --locked --profile dev --out "$scratch/wheels"
pip install --quiet --disable-pip-version-check "$scratch"/wheels/okl-*-abi3-*.whl
okl version
pytest -p no:cacheprovider --quiet
