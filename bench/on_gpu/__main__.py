"""Runs every job on the CPU and on the device and compares the results, then times the device beside its peers."""

import argparse
import gzip
import sys
import tempfile
from pathlib import Path

from harness import Bench, heading
from on_gpu import agreement, timings


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/gpu", description=__doc__)
    parser.add_argument("arbora", type=Path, help="a binary with the cuda feature, gzipped or not")
    parser.add_argument("--device", default="cuda:0", help="`plain` rehearses all of this on the CPU")
    parser.add_argument("--scale", type=float, default=1, help="the fraction of the full sizes to time")
    parser.add_argument("--series", type=Path, help="SwedishLeaf's directory [default: synthetic series of its shape]")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run, or `agreement`")
    parser.add_argument("--runs", type=int, default=3, help="how many runs of Arbora give each median")
    parser.add_argument("--no-peers", action="store_true", help="time Arbora alone")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        scratch, binary = Path(directory), args.arbora.resolve()
        if binary.suffix == ".gz":
            binary, packed = scratch / "arbora", binary
            binary.write_bytes(gzip.decompress(packed.read_bytes()))
            binary.chmod(0o755)
        bench = Bench(binary, scratch / "demo", scratch, args.runs, args.only)

        faults = 0
        if bench.wants("agreement"):
            bench.arbora("demo", bench.data, "--device", "cpu")
            print(heading(["job", "difference from the CPU", "allowed"]))
            for job, difference, allowed in agreement.gaps(bench, args.device):
                faults += not difference <= allowed
                print(f"| {job} | {difference:.2g} | {allowed:.2g} |")
        print(heading(timings.HEADER))
        for row in timings.Timer(bench, args.device, args.scale, not args.no_peers).run_all(args.series):
            print(row)
        sys.exit(f"{faults} results differ from the CPU's" if faults else 0)


main()
