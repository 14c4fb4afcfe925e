#!/usr/bin/env python3
"""Check and time Otolith's cpWER against meeteval's, and its DER against pyannote.metrics'.

The meetings are random: about 10,000 words an hour, with overlap, misheard words, wrong speakers and
shifted boundaries. Otolith's time is that of the whole command on one thread. A peer's is that of reading
the files and scoring them, without starting Python or importing it. Fails if any result differs.
"""

import argparse
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import meeteval
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

COLLAR = 0.25
VOCABULARY = [f"w{rank}" for rank in range(5000) for _ in range(1 + 1000 // (rank + 1))]


class Turn(NamedTuple):
    speaker: int
    start: float
    end: float
    words: list[str]


def meeting(rng: random.Random, seconds: float, speakers: int) -> tuple[list[Turn], list[Turn]]:
    """What was said, and what was heard."""
    said, heard, now = [], [], 1.0
    while now < seconds:
        end = now + rng.uniform(1, 7)
        words = rng.choices(VOCABULARY, k=round(2.8 * (end - now)))
        said.append(Turn(rng.randrange(speakers), now, end, words))
        speaker = said[-1].speaker if rng.random() < 0.9 else rng.randrange(speakers + 1)
        misheard = [
            rng.choice([word] * 5 + [rng.choice(VOCABULARY)]) for word in words if rng.random() < 0.95
        ]
        heard.append(
            Turn(speakers - speaker, now + rng.uniform(-0.4, 0.4), end + rng.uniform(-0.4, 0.4), misheard)
        )
        now = end + rng.uniform(-0.8, 0.8)
    return without_self_overlap(said), without_self_overlap(heard)


def without_self_overlap(turns: list[Turn]) -> list[Turn]:
    """pyannote would count that time twice."""
    kept, ends = [], dict[int, float]()
    for turn in turns:
        start = max(turn.start, ends.get(turn.speaker, 0) + 0.01)
        if start < turn.end:
            kept.append(turn._replace(start=round(start, 3), end=round(turn.end, 3)))
            ends[turn.speaker] = turn.end
    return kept


def write(path: Path, meetings: tuple[list[Turn], ...]) -> None:
    with path.with_suffix(".stm").open("w") as stm, path.with_suffix(".rttm").open("w") as rttm:
        for number, turns in enumerate(meetings):
            for speaker, start, end, words in turns:
                print(f"m{number} 1 s{speaker} {start} {end}", *words, file=stm)
                print(
                    f"SPEAKER m{number} 1 {start} {end - start:.3f} <NA> <NA> s{speaker} <NA> <NA>", file=rttm
                )


def peer_cpwer(reference: Path, hypothesis: Path) -> float:
    return float(100 * meeteval.wer.combine_error_rates(meeteval.wer.cpwer(reference, hypothesis)).error_rate)


def peer_der(reference: Path, hypothesis: Path) -> float:
    metric, heard = DiarizationErrorRate(collar=2 * COLLAR), load_rttm(hypothesis)
    for name, said in load_rttm(reference).items():
        metric(said, heard[name])
    return float(100 * abs(metric))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(otolith: Path, name: str, folder: Path) -> bool:
    peer, suffix, option = {
        "cpWER": (peer_cpwer, "stm", "--normalize=none"),
        "DER": (peer_der, "rttm", f"--collar={COLLAR}"),
    }[name]
    files = folder / f"said.{suffix}", folder / f"heard.{suffix}"
    start = children_seconds()
    report = subprocess.check_output([otolith, "score", *files, option, "--json", "--threads=1"])
    ours, our_seconds = json.loads(report)["error_rate"], children_seconds() - start
    start = time.process_time()
    theirs, their_seconds = peer(*files), time.process_time() - start
    print(f"  {name:5} otolith {ours:.6f} in {our_seconds:.3f} s, peer {theirs:.6f} in {their_seconds:.3f} s")
    return math.isclose(ours, theirs, abs_tol=1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--otolith", type=Path, default=Path("target/release/otolith"))
    parser.add_argument("--meetings", type=int, default=16)
    parser.add_argument("--minutes", type=float, default=30, help="of each meeting")
    parser.add_argument("--speakers", type=int, default=4, help="at most 19, the limit of meeteval here")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "'uem' was approximated")

    rng = random.Random(0)
    said, heard = zip(*(meeting(rng, 60 * args.minutes, args.speakers) for _ in range(args.meetings)))
    turns = [turn for recording in said for turn in recording]
    print(f"{len(turns)} turns, {sum(len(turn.words) for turn in turns)} words; seconds are CPU time")
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "said"), said)
        write(Path(scratch, "heard"), heard)
        agreements = [compare(args.otolith, name, Path(scratch)) for name in ["cpWER", "DER"]]
    sys.exit(0 if all(agreements) else "the results differ")


if __name__ == "__main__":
    main()
