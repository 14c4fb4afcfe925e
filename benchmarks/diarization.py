"""Measure `otolith transcribe --diarize` on readers who take turns.

    diarization.py DATA --speakers 1 2 4 10 [--scene DIR] [-- OPTIONS...]

DATA is a Kaldi data directory of 16 kHz utterances with `utt2spk`. For each count, all utterances of that
many speakers are joined in random order, with up to 0.6 s between them. `--scene` adds a recording that was
joined from DATA already: a data directory whose `spans` has `<utterance> <start> <end>`. A word is right if
it has the speaker of the utterance at its middle, under the best one-to-one naming of speakers.
"""

import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile as sf
from scipy.optimize import linear_sum_assignment

RATE = 16_000


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str


def read_table(path: Path) -> dict[str, str]:
    return dict(line.split(maxsplit=1) for line in path.read_text().splitlines())


def join(data: Path, count: int, rng: np.random.Generator, output: Path) -> list[Turn]:
    paths, speakers = read_table(data / "wav.scp"), read_table(data / "utt2spk")
    chosen = rng.choice(sorted(set(speakers.values())), count, replace=False)
    pieces, turns, start = [], [], 0.0
    for key in rng.permutation(sorted(key for key in paths if speakers[key] in chosen)):
        speech, _ = sf.read(data / paths[key])
        pieces.append(np.pad(speech, (0, int(rng.uniform(0, 0.6) * RATE))))
        turns.append(Turn(start, start + len(speech) / RATE, speakers[key]))
        start += len(pieces[-1]) / RATE
    sf.write(output, np.concatenate(pieces), RATE)
    return turns


def read_scene(data: Path, scene: Path) -> tuple[Path, list[Turn]]:
    speakers, [audio] = read_table(data / "utt2spk"), read_table(scene / "wav.scp").values()
    spans = {key: span.split() for key, span in read_table(scene / "spans").items()}
    return scene / audio, [
        Turn(float(start), float(end), speakers[key]) for key, (start, end) in spans.items()
    ]


def transcribe(command: list[str]) -> tuple[list[dict[str, Any]], float]:
    """The words, each with its speaker, and the seconds of processor time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(
        [*command, "--format", "json", "--quiet"], check=True, stdout=subprocess.PIPE
    ).stdout
    segments = json.loads(output)["segments"]
    words = [{**word, "speaker": segment.get("speaker")} for segment in segments for word in segment["words"]]
    return words, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def count_right(words: list[dict[str, Any]], turns: list[Turn]) -> tuple[int, int]:
    """The words with the right speaker, and the number of speakers that were found."""
    middles = [(word["start"] + word["end"]) / 2 for word in words]
    truth = [min(turns, key=lambda turn: max(turn.start - at, at - turn.end)).speaker for at in middles]
    rows, columns = (
        np.unique(names, return_inverse=True)[1] for names in (truth, [w["speaker"] for w in words])
    )
    counts = np.zeros((rows.max() + 1, columns.max() + 1), dtype=int)
    np.add.at(counts, (rows, columns), 1)
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum()), counts.shape[1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("options", nargs="*", help="further options of otolith transcribe, after --")
    parser.add_argument("--speakers", type=int, nargs="*", default=[])
    parser.add_argument("--draws", type=int, default=5, help="recordings for each count")
    parser.add_argument("--scene", type=Path)
    parser.add_argument("--speaker-model")
    parser.add_argument("--known", action="store_true", help="tell otolith the count")
    parser.add_argument("--time", action="store_true", help="also run without --diarize, and compare")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--otolith", default="target/release/otolith")
    args = parser.parse_intermixed_args()

    def report(name: str, scenes: list[tuple[Path, list[Turn]]]) -> None:
        right, total, found, seconds, plain_seconds = 0, 0, [], 0.0, 0.0
        for audio, turns in scenes:
            command = [args.otolith, "transcribe", str(audio), *args.options]
            count = ["--speakers", str(len({turn.speaker for turn in turns}))] if args.known else []
            model = ["--speaker-model", args.speaker_model] if args.speaker_model else []
            words, spent = transcribe([*command, "--diarize", *count, *model])
            own_right, own_found = count_right(words, turns)
            right, total, seconds = right + own_right, total + len(words), seconds + spent
            found.append(own_found)
            if args.time:
                plain, spent = transcribe(command)
                assert plain == [{**word, "speaker": None} for word in words], "diarizing changed the words"
                plain_seconds += spent
        extra = f", {seconds / plain_seconds - 1:+.1%} time" if args.time else ""
        print(
            f"{name}: {right / total:.1%} of {total} words right, speakers found {found}{extra}", flush=True
        )

    if args.scene:
        report(args.scene.name, [read_scene(args.data, args.scene)])
    with tempfile.TemporaryDirectory() as folder:
        for count in args.speakers:
            rng = np.random.default_rng([args.seed, count])
            paths = [Path(folder) / f"{draw}.wav" for draw in range(args.draws)]
            report(f"{count} speakers", [(path, join(args.data, count, rng, path)) for path in paths])


if __name__ == "__main__":
    main()
