#!/usr/bin/env python3
"""BSS-eval SDR of enhanced or separated scenes, beside that of their first microphone.

    benchmarks/sdr.py SCENES ENHANCED [--dry DATA]

SCENES has each talker alone under images/, as ID.flac or as ID-1.flac and so on. ENHANCED is what
`otolith enhance SCENES` wrote. Talkers are paired in the best way, and the filter has 512 taps.
The images are reverberant, so the loss of an echo counts against a result. With `--dry`, the references are
the utterances of DATA that scenes of one talker were made from.
"""

import argparse
import json
from pathlib import Path

import fast_bss_eval
import numpy as np
import soundfile as sf

RESAMPLES = 10_000


def read_paths(data: Path) -> dict[str, Path]:
    rows = (line.split(maxsplit=1) for line in (data / "wav.scp").read_text().splitlines())
    return {key: data / path for key, path in rows}


def talkers(paths: dict[str, Path], key: str) -> np.ndarray:
    """[talker, sample]"""
    names = [key] if key in paths else [name for name in sorted(paths) if name.rpartition("-")[0] == key]
    return np.stack([sf.read(paths[name])[0] for name in names])


def summary(values: np.ndarray) -> dict[str, object]:
    """The mean of the scenes, with its 95% bootstrap interval."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return {
        "mean": round(float(values.mean()), 2),
        "interval": np.percentile(means, [2.5, 97.5]).round(2).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("enhanced", type=Path)
    parser.add_argument("--dry", type=Path)
    args = parser.parse_args()

    images = {path.stem: path for path in (args.scenes / "images").iterdir()}
    sources = read_paths(args.dry) if args.dry else images
    voices, rows = read_paths(args.enhanced), []
    for key, path in read_paths(args.scenes).items():
        first, references = sf.read(path)[0][:, 0], talkers(sources, key)
        references = np.pad(references, ((0, 0), (0, len(first) - references.shape[1])))
        microphone = np.tile(first, (len(references), 1))
        rows.append(
            [fast_bss_eval.sdr(references, heard).mean() for heard in (microphone, talkers(voices, key))]
        )
    before, after = np.array(rows).T
    print(
        json.dumps(
            {"microphone": summary(before), "enhanced": summary(after), "gain": summary(after - before)}
        )
    )


if __name__ == "__main__":
    main()
