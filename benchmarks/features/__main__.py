"""Times every public feature through Python, the command line and C++, on one core, beside its floor.

    python benchmarks/features [--only REGEX] [--limit SECONDS] [--cpp build/features]

A method's floor is its kernel evaluations times the kernel's cost. What builds on inference has one inference of the
same input as its floor, a backtest its five fits, and a reader polars' bare read. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before any library counts the cores

import files  # noqa: E402
import inference  # noqa: E402
from measure import heading, show  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--only", default="", help='as "infer auto", "paper", "read_histories" or "pmbip"')
parser.add_argument("--limit", type=float, default=30, help="skip inputs that would take longer")
parser.add_argument("--cpp", help="the program that `cmake -DPMBIP_TESTS=ON` builds from features.cpp")
arguments = parser.parse_args()

inference.run(arguments.only, arguments.limit)
with tempfile.TemporaryDirectory() as folder:
    files.run_readers(arguments.only, Path(folder))
    files.run_commands(arguments.only, Path(folder))
if arguments.cpp:
    heading("C++")
    for line in subprocess.run([arguments.cpp], check=True, capture_output=True, text=True).stdout.splitlines():
        feature, case, seconds = line.split("\t")
        show(feature, case, float(seconds))
