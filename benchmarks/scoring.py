#!/usr/bin/env python3
"""Check and time Otolith's cpWER, DER, BLEU and chrF against meeteval, pyannote.metrics and sacreBLEU.

The meetings are random: about 10,000 words an hour, with overlap, misheard words, wrong speakers and
shifted boundaries. So are the translations, of about 20 words. Otolith's time is that of the whole command
on one thread, with its confidence intervals. A peer's is that of reading the files and scoring them, with no
interval, and without starting Python or importing it. Fails if any result differs.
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
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import meeteval
import sacrebleu
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

COLLAR = 0.25
VOCABULARY = [f"w{rank}" for rank in range(5000) for _ in range(1 + 1000 // (rank + 1))]
ENDINGS = [""] * 20 + [",", ",", "'s", "-é", ".5", "?", "я", " (x)", "%"]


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


def translation(rng: random.Random) -> tuple[str, str]:
    """What was wanted, and what was written."""
    wanted = [word + rng.choice(ENDINGS) for word in rng.choices(VOCABULARY, k=rng.randint(2, 38))]
    written = [rng.choice([word] * 3 + [rng.choice(VOCABULARY)]) for word in wanted if rng.random() < 0.95]
    return " ".join(wanted).capitalize() + ".", " ".join(written).capitalize() + "."


def peer_cpwer(reference: Path, hypothesis: Path) -> dict[str, float]:
    errors = meeteval.wer.combine_error_rates(meeteval.wer.cpwer(reference, hypothesis))
    return {"error_rate": 100 * errors.error_rate}


def peer_der(reference: Path, hypothesis: Path) -> dict[str, float]:
    metric, heard = DiarizationErrorRate(collar=2 * COLLAR), load_rttm(hypothesis)
    for name, said in load_rttm(reference).items():
        metric(said, heard[name])
    return {"error_rate": 100 * abs(metric)}


def peer_translation(reference: Path, hypothesis: Path) -> dict[str, float]:
    wanted, written = (path.read_text(encoding="utf-8").splitlines() for path in (reference, hypothesis))
    metrics = {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}
    return {key: metric.corpus_score(written, [wanted]).score for key, metric in metrics.items()}


# The peer, the files' suffix and Otolith's options.
METRICS: dict[str, tuple[Callable[[Path, Path], dict[str, float]], str, str]] = {
    "cpWER": (peer_cpwer, "stm", "--normalize=none"),
    "DER": (peer_der, "rttm", f"--collar={COLLAR}"),
    "BLEU, chrF": (peer_translation, "txt", "--metric=bleu --ids=no"),
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(otolith: Path, name: str, folder: Path) -> bool:
    peer, suffix, options = METRICS[name]
    files = folder / f"said.{suffix}", folder / f"heard.{suffix}"
    start = children_seconds()
    report = subprocess.check_output([otolith, "score", *files, *options.split(), "--json", "--threads=1"])
    ours, our_seconds = json.loads(report), children_seconds() - start
    start = time.process_time()
    theirs, their_seconds = peer(*files), time.process_time() - start
    our_values, their_values = (", ".join(f"{side[key]:.6f}" for key in theirs) for side in (ours, theirs))
    print(
        f"  {name:10} otolith {our_values} in {our_seconds:.3f} s, peer {their_values} in {their_seconds:.3f} s"
    )
    return all(math.isclose(ours[key], value, abs_tol=1e-6) for key, value in theirs.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--otolith", type=Path, default=Path("target/release/otolith"))
    parser.add_argument("--meetings", type=int, default=16)
    parser.add_argument("--minutes", type=float, default=30, help="of each meeting")
    parser.add_argument("--speakers", type=int, default=4, help="at most 19, the limit of meeteval here")
    parser.add_argument("--sentences", type=int, default=50_000, help="to translate")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "'uem' was approximated")

    rng = random.Random(0)
    said, heard = zip(*(meeting(rng, 60 * args.minutes, args.speakers) for _ in range(args.meetings)))
    turns = [turn for recording in said for turn in recording]
    words = sum(len(turn.words) for turn in turns)
    print(f"{len(turns)} turns, {words} words; {args.sentences} sentences; seconds are CPU time")
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "said"), said)
        write(Path(scratch, "heard"), heard)
        for name, lines in zip(["said", "heard"], zip(*(translation(rng) for _ in range(args.sentences)))):
            Path(scratch, f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        agreements = [compare(args.otolith, name, Path(scratch)) for name in METRICS]
    sys.exit(0 if all(agreements) else "the results differ")


if __name__ == "__main__":
    main()
