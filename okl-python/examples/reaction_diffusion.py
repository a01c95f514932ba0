"""Grows a Gray-Scott pattern on NumPy arrays, checks it against NumPy, and draws it.

pip install pillow
python reaction_diffusion.py pattern.png
"""

import sys

import numpy as np
from PIL import Image

import okl

SIZE = 256
STEPS = 6000
RATES = {"SPREAD_U": 0.16, "SPREAD_V": 0.08, "FEED": 0.0545, "KILL": 0.062}

# Two chemicals spread over a square, and `v` feeds on `u`. The edge of the square never changes.
SOURCE = """
double laplacian(const double *field, const int at, const int n) {
  return field[at - 1] + field[at + 1] + field[at - n] + field[at + n] - 4 * field[at];
}

@kernel void step(const int n, const double *u, const double *v, double *next_u, double *next_v) {
  for (int y = 1; y < n - 1; ++y; @tile(4, @outer, @inner)) {
    for (int x = 1; x < n - 1; ++x; @tile(64, @outer, @inner)) {
      const int at = y * n + x;
      const double reaction = u[at] * v[at] * v[at];
      next_u[at] = u[at] + SPREAD_U * laplacian(u, at, n) - reaction + FEED * (1 - u[at]);
      next_v[at] = v[at] + SPREAD_V * laplacian(v, at, n) + reaction - (FEED + KILL) * v[at];
    }
  }
}
"""


def seeded():
    """Returns `u` and `v`, with a few drops of `v`."""
    u = np.ones((SIZE, SIZE))
    v = np.zeros((SIZE, SIZE))
    for y, x in np.random.default_rng(1).integers(10, SIZE - 20, size=(24, 2)):
        u[y : y + 8, x : x + 8] = 0.5
        v[y : y + 8, x : x + 8] = 0.25
    return u, v


def simulate(step, steps):
    """Runs `step`, which writes the next state into its last two arrays."""
    now = seeded()
    later = seeded()
    for _ in range(steps):
        step(SIZE, *now, *later)
        now, later = later, now
    return now


def step_in_numpy(n, u, v, next_u, next_v):
    inside = np.s_[1 : n - 1, 1 : n - 1]

    def laplacian(field):
        return field[1:-1, :-2] + field[1:-1, 2:] + field[:-2, 1:-1] + field[2:, 1:-1] - 4 * field[inside]

    reaction = u[inside] * v[inside] ** 2
    growth_of_u = RATES["FEED"] * (1 - u[inside]) - reaction
    growth_of_v = reaction - (RATES["FEED"] + RATES["KILL"]) * v[inside]
    next_u[inside] = u[inside] + RATES["SPREAD_U"] * laplacian(u) + growth_of_u
    next_v[inside] = v[inside] + RATES["SPREAD_V"] * laplacian(v) + growth_of_v


def draw(v, path):
    shade = v / v.max()
    dark = np.array([12, 24, 58])
    light = np.array([255, 196, 120])
    pixels = dark + shade[..., np.newaxis] * (light - dark)
    Image.fromarray(pixels.astype(np.uint8)).save(path)


def main():
    device = okl.Device("OpenMP")
    step = device.build_kernel_from_text(SOURCE, "step", defines=RATES)

    np.testing.assert_allclose(simulate(step, 100), simulate(step_in_numpy, 100), atol=1e-12)
    print("100 steps agree with NumPy")

    with device.timer() as timer:
        _, v = simulate(step, STEPS)
    path = sys.argv[1] if len(sys.argv) > 1 else "pattern.png"
    draw(v, path)
    print(f"{STEPS} steps took {timer.seconds:.2f} s; the picture is {path}")


if __name__ == "__main__":
    main()
