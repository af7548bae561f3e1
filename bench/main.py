"""Times Arbora and its peers in turn, and prints the ratios of the medians as a Markdown table."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from harness import HEADER, Bench, heading

CASES = sorted(path.stem for path in (Path(__file__).parent / "cases").glob("*.py"))
# ONNX Runtime has no such switch, which flatters it.
HELD_TO_AVX2 = {
    "ARBORA_INSTRUCTIONS": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="how many times each side runs")
    parser.add_argument("--data", type=Path, default=os.environ.get("ARBORA_TEST_DATA"), help="the real data")
    parser.add_argument("--arbora", type=Path, required=True, help="the binary to time")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of `wide` and `shapes`, the work that matches")
    parser.add_argument("--avx2", action="store_true", help="hold Arbora and the peers to AVX2")
    args = parser.parse_args()
    if args.data is None:
        parser.error("name the folder of real data with --data or ARBORA_TEST_DATA")
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")

    if args.avx2:
        os.environ.update(HELD_TO_AVX2)
    last_header = None
    for case in map(importlib.import_module, (f"cases.{name}" for name in args.cases or CASES)):
        if (header := getattr(case, "HEADER", HEADER)) != last_header:
            print(heading(header), flush=True)
        last_header = header
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(args.arbora, args.data, Path(scratch), args.runs, args.only)
            for row in case.measure(bench):
                print(row, flush=True)


if __name__ == "__main__":
    main()
