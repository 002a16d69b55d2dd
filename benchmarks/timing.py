"""Times a call, or a whole process, as the best of a few runs."""

import subprocess
import time
import tracemalloc


def best_time(call, repeats=5, budget=6.0):
    """Seconds for the fastest of `repeats` calls. Stops repeating once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def warm_time(call, repeats=5, budget=6.0):
    """As `best_time`, after one call that loads or compiles whatever the call needs."""
    call()
    return best_time(call, repeats, budget)


def process_time(command, repeats=5, **options):
    """Seconds for the fastest run of a command, from start to exit."""
    return warm_time(lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats)


def peak_megabytes(call):
    """The most that Python and NumPy hold at once during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
