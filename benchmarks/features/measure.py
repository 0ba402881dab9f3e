"""One line of the table: a feature's time and memory on one input, beside its floor."""

import re
import time
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], object]


def _resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def seconds_of(work: Work) -> float:
    """The best wall time of up to 20 runs, as many as fit in a fifth of a second."""
    times: list[float] = []
    while len(times) < 20 and sum(times) < 0.2:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def show(feature: str, case: str, seconds: float, floor: float | None = None, megabytes: float | None = None) -> None:
    beside = f"{1e3 * floor:11.3f} {seconds / floor:7.1f}" if floor else " " * 19
    memory = "" if megabytes is None else f"{megabytes:7.0f}"
    print(f"{feature:44} {case:16} {1e3 * seconds:11.3f} {beside} {memory}", flush=True)


def heading(title: str) -> None:
    print(f"\n{title:44} {'input':16} {'ms':>11} {'floor':>11} {'ratio':>7} {'MB':>7}")


def measure(feature: str, case: str, work: Work, floor: float | None = None) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak of resident memory
    before = _resident_megabytes("VmRSS")
    seconds = seconds_of(work)
    show(feature, case, seconds, floor, _resident_megabytes("VmHWM") - before)
    return seconds
