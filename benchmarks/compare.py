#!/usr/bin/env python3
"""Time Otolith beside a peer on one Kaldi data directory, and score both.

    benchmarks/compare.py DATA --peer 'COMMAND' -- --model parakeet

In the peer's command, {data} is the directory and {hyp} is a file for its `<id> <text>` lines. It prints a
JSON line whose `decode_s` is its time from samples in memory to text. Otolith is timed as a whole process,
with its model cached, and gets the options after `--`.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def error_rate(otolith: str, data: str, hypotheses: Path) -> float:
    command = [otolith, "score", data, str(hypotheses), "--normalize", "english", "--json"]
    return round(float(json.loads(subprocess.check_output(command))["error_rate"]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("options", nargs="*", help="options of otolith transcribe")
    parser.add_argument("--peer", help="the peer's command")
    parser.add_argument("--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith"))
    parser.add_argument("--keep", type=Path, help="a folder for the hypotheses")
    args = parser.parse_intermixed_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        ours, theirs = folder / "otolith.txt", folder / "peer.txt"
        output = ["--quiet", "--format", "kaldi", "--output", str(ours)]
        seconds, peak = measure([args.otolith, "transcribe", args.data, *output, *args.options])
        report = {"seconds": round(seconds, 2), "peak_mb": round(peak)}
        report["wer"] = error_rate(args.otolith, args.data, ours)
        if args.peer:
            command = [word.format(data=args.data, hyp=theirs) for word in shlex.split(args.peer)]
            peer_seconds = json.loads(subprocess.check_output(command))["decode_s"]
            report["peer_seconds"] = peer_seconds
            report["peer_wer"] = error_rate(args.otolith, args.data, theirs)
            report["speedup"] = round(peer_seconds / seconds, 2)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
