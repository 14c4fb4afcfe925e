#!/usr/bin/env python3
"""Time Otolith's training beside a peer's, and measure the memory of both.

    benchmarks/training.py RECIPE TRAIN VALID --epochs 3 --peer 'COMMAND'

In the peer's command, {train} and {valid} are the data directories, {work} is an empty folder and {epochs} is
the number of epochs. It prints a JSON line with `audio_seconds_per_second` and `peak_rss_mib`. Both speeds are
those of the median epoch's training steps, with the reading of audio and without validation.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

from compare import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("train")
    parser.add_argument("valid")
    parser.add_argument("options", nargs="*", help="options of otolith train")
    parser.add_argument("--epochs", default="3")
    parser.add_argument("--peer", help="the peer's command")
    parser.add_argument("--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith"))
    args = parser.parse_intermixed_args()

    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "otolith")
        data = ["--train", args.train, "--valid", args.valid, "--output", str(run)]
        _, peak = measure(
            [args.otolith, "train", args.recipe, *data, "--epochs", args.epochs, "-q", *args.options]
        )
        epochs = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        speed = statistics.median(epoch["audio_s"] / epoch["seconds"] for epoch in epochs)
        report = {"audio_seconds_per_second": round(speed, 1), "peak_mb": round(peak)}
        if args.peer:
            names = {
                "train": args.train,
                "valid": args.valid,
                "epochs": args.epochs,
                "work": Path(scratch, "peer"),
            }
            printed = subprocess.check_output([word.format(**names) for word in shlex.split(args.peer)])
            # ESPnet prints notices as it is imported.
            peer = json.loads(printed.splitlines()[-1])
            report["peer_audio_seconds_per_second"] = peer["audio_seconds_per_second"]
            report["peer_peak_mb"] = peer["peak_rss_mib"]
            report["speedup"] = round(speed / peer["audio_seconds_per_second"], 2)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
