"""The one way in which every row is timed."""

import statistics
import time


def median_seconds(contenders, rounds, pause=0.0):
    """Runs each function once to warm it up, and then `rounds` times, taking turns. Returns their median times."""
    samples = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, work in contenders.items():
            time.sleep(pause)
            start = time.perf_counter()
            work()
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}
