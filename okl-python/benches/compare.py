"""Times okl beside its peers in one run, and prints the table. Each result is checked before it counts.

pip install torch triton cupy-cuda13x    # for the rows of `gpu`
pip install numba warp-lang              # for the rows of `cpu`
python okl-python/benches/compare.py [gpu] [cpu]
"""

import argparse
import importlib
import os
import sys
import tempfile

import okl

GROUPS = ["gpu", "cpu"]


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def print_rows(work, times):
    ours = times.pop("okl")
    for peer, theirs in times.items():
        print(f"| {work} | {duration(ours)} | {peer} | {duration(theirs)} | {theirs / ours:.2f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="gpu|cpu", help="the rows to time; the default is all")
    parser.add_argument("--quick", action="store_true", help="use tiny sizes, only to see that the rows run")
    options = parser.parse_args()
    if not set(options.groups) <= set(GROUPS):
        parser.error(f"the groups are {' and '.join(GROUPS)}")

    print("| Work | okl | Peer | Its time | Speed-up |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as caches:
        for variable in ["OCCA_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "WARP_CACHE_PATH"]:
            os.environ[variable] = os.path.join(caches, variable)
        for group in options.groups or GROUPS:
            try:
                for work, times in importlib.import_module(f"{group}_rows").rows(options.quick):
                    print_rows(work, times)
            except (ImportError, okl.UnavailableError) as error:
                print(f"the rows of `{group}` were not timed: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
