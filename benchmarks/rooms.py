#!/usr/bin/env python3
"""Compare `otolith data simulate` with pyroomacoustics, in sound and in CPU time.

    benchmarks/rooms.py DATA --count 30

Otolith draws quiet rooms of its default kinds, with one talker of the Kaldi data directory DATA in each. The
peer then plays the same utterances in the same rooms. Otolith is timed as a whole process on one thread, and
the peer only while it simulates, up to the order that its `inverse_sabine` asks for and then up to order 40.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from scipy import signal

# The two differ by design above this share of the band, and in how they remove the offset below 20 Hz.
BAND = 0.85
COMMON_ORDER = 40


def read_paths(data: Path) -> dict[str, Path]:
    rows = (line.split(maxsplit=1) for line in (data / "wav.scp").read_text().splitlines())
    return {key: data / path for key, path in rows}


def peer(plan: dict[str, Any], speech: np.ndarray, rate: int, max_order: int | None) -> tuple[Any, float]:
    """The simulated room, and the CPU seconds that it took."""
    start = time.process_time()
    absorption, order = pra.inverse_sabine(plan["rt60_seconds"], plan["size_m"])
    order = min(order, max_order or order)
    room = pra.ShoeBox(plan["size_m"], fs=rate, materials=pra.Material(absorption), max_order=order)
    room.add_microphone_array(np.transpose(plan["microphones_m"]))
    room.add_source(plan["talkers_m"][0], signal=speech)
    room.simulate()
    return room, time.process_time() - start


def difference_db(ours: np.ndarray, theirs: np.ndarray, rate: int) -> float:
    """The energy of the difference over the peer's, for [microphone, sample], after one gain for all."""
    theirs = signal.sosfilt(signal.butter(2, 20, "highpass", fs=rate, output="sos"), theirs)
    length = min(ours.shape[1], theirs.shape[1])
    low_pass = signal.firwin(81, BAND)
    ours, theirs = (signal.lfilter(low_pass, 1, sound[:, :length]) for sound in (ours, theirs))
    error = ours * np.vdot(ours, theirs) / np.vdot(ours, ours) - theirs
    return float(10 * np.log10(np.sum(error**2) / np.sum(theirs**2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--microphones", default="4")
    parser.add_argument("--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith"))
    args = parser.parse_args()
    pra.constants.set("num_threads", 1)
    pra.constants.set("rir_hpf_enable", False)

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "scenes"
        options = f"--count {args.count} --microphones {args.microphones} --noise-sources 0 --sensor-snr 200"
        command = [args.otolith, "data", "simulate", args.data, "-o", output, "--threads", "1"]
        subprocess.run(command + options.split(), check=True, stdout=subprocess.DEVNULL)
        ours = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        sources, scenes = read_paths(args.data), read_paths(output)
        full, capped, differences = 0.0, 0.0, []
        for record in map(json.loads, (output / "scenes.jsonl").read_text().splitlines()):
            speech, rate = sf.read(sources[record["talkers"][0]["utterance"]])
            room, seconds = peer(record["room"], speech, rate, None)
            full += seconds
            capped += peer(record["room"], speech, rate, COMMON_ORDER)[1]
            heard = sf.read(scenes[record["id"]], always_2d=True)[0].T
            differences.append(difference_db(heard, room.mic_array.signals, rate))

    print(f"Otolith                       {ours:6.2f} s")
    print(f"pyroomacoustics               {full:6.2f} s  {full / ours:.0f}x")
    print(f"pyroomacoustics to order {COMMON_ORDER}   {capped:6.2f} s  {capped / ours:.0f}x")
    print(f"Difference: median {np.median(differences):.1f} dB, worst {max(differences):.1f} dB")


if __name__ == "__main__":
    main()
