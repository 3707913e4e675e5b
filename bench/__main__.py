"""Runs the benchmarks that are asked for, and prints what they found as Markdown."""

import argparse
import signal
import sys
import traceback

import pytest

from bench import report
from bench.benchmarks import BENCHMARKS
from bench.plan import FULL, QUICK
from testbed.muster import BINARY


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:13}{measure.__doc__}" for name, measure in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures Muster beside its baselines, in about twenty minutes.",
        epilog=f"benchmarks:\n{listing}\n\nThe status is 1 if one breaks, not if one misses.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks (default: all)")
    parser.add_argument("--quick", action="store_true", help="small sizes, for rough figures")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark is called '{name}'; there are {', '.join(BENCHMARKS)}")
    if not BINARY.is_file():
        parser.error(f"{BINARY} does not exist; build it, or set MUSTER_BIN")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    plan = QUICK if arguments.quick else FULL
    machine = report.describe_machine()
    rows: list[report.Row] = []
    notes = ["These figures are rough: `--quick` was given."] if arguments.quick else []
    status = 0

    for name in arguments.names or BENCHMARKS:
        print(f"bench: {name}", file=sys.stderr)
        try:
            rows.extend(BENCHMARKS[name](plan))
        except pytest.skip.Exception as lack:  # This is how the testbed says what it lacks.
            notes.append(f"Skipped `{name}`, which {lack}.")
        except (Exception, pytest.fail.Exception):
            traceback.print_exc()
            notes.append(f"`{name}` broke; the error is on stderr.")
            status = 1

    print(machine, report.table(rows), *notes, sep="\n\n")
    return status


if __name__ == "__main__":
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)  # Clean up as after Ctrl-C.
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
