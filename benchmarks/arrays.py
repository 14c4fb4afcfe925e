#!/usr/bin/env python3
"""Time `otolith enhance` beside nara_wpe and AuxIVA on array scenes, and score each through Parakeet.

    benchmarks/arrays.py ARRAY_PEERS.PY DATA [--talkers 2] [--wpe]

Otolith is timed as a whole process, and the peer on its signal processing alone. `--wpe` adds the relative
error between Otolith's WPE and nara_wpe's, given the same transform. Needs what array_peers.py needs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile as sf
from compare import error_rate, measure
from nara_wpe.wpe import wpe_v8
from scipy.signal import istft, stft


def wpe_errors(data: Path, enhanced: Path) -> list[float]:
    """For each recording that is long enough to get all ten taps, and short enough to be one block."""
    errors = []
    for line in (data / "wav.scp").read_text().splitlines():
        key, path = line.split(maxsplit=1)
        wet, rate = sf.read(data / path)
        if not 2 <= len(wet) / rate <= 24:
            continue
        spectra = stft(wet.T, nperseg=512, noverlap=384, boundary="even", padded=False)[2]
        dry = wpe_v8(spectra.transpose(1, 0, 2), taps=10, delay=3, iterations=3)[:, 0]
        theirs = istft(dry, nperseg=512, noverlap=384)[1]
        ours = sf.read(enhanced / f"{key}.wav")[0][: len(theirs)]
        errors.append(float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers")
    parser.add_argument("data")
    parser.add_argument("--talkers", default="1")
    parser.add_argument("--wpe", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith"))
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:

        def errors(data: str, *options: str) -> float:
            hypotheses = Path(scratch) / "hypotheses"
            output = ["--quiet", "--format", "kaldi", "--output", str(hypotheses)]
            measure([args.otolith, "transcribe", data, "--model", "parakeet", *output, *options])
            return error_rate(args.otolith, args.data, hypotheses)

        enhance = [args.otolith, "enhance", args.data, "--quiet", "--output"]
        several = ["--speakers", args.talkers] if args.talkers != "1" else []
        seconds, peak = measure([*enhance, f"{scratch}/ours/", *several])
        report = {"seconds": round(seconds, 2), "peak_mb": round(peak)}
        if not args.no_peer:
            peer = [
                sys.executable,
                args.peers,
                "auxiva",
                args.data,
                f"{scratch}/peer",
                "--talkers",
                args.talkers,
            ]
            timing = json.loads(subprocess.check_output(peer))
            report |= {"audio_s": timing["audio_s"], "peer_seconds": timing["process_s"]}
            report |= {
                "speedup": round(timing["process_s"] / seconds, 1),
                "peer_errors": errors(f"{scratch}/peer"),
            }
        report["errors"] = errors(args.data, "--channels", "array", *several)
        report["mixed_errors"] = errors(args.data)
        if args.wpe:
            measure([*enhance, f"{scratch}/dry/", "--method", "wpe"])
            report["worst_wpe_error"] = max(wpe_errors(Path(args.data), Path(scratch) / "dry"))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
