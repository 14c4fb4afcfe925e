#!/usr/bin/env python3
"""Build two-talker array scenes that make_scenes.py lacks, in its rooms.

    benchmarks/scenes.py MAKE_SCENES.PY conversation DATA OUTPUT [--minutes 10]
    benchmarks/scenes.py MAKE_SCENES.PY languages DATA OUTPUT [--count 20]

conversation  one recording of DATA's two most talkative speakers, who overlap at times, with noise at 20 dB.
              Each is silent for a minute once. `rttm` has their turns.
languages     two talkers at once, in two of de, en, es, fr, it and ru (DATA needs utt2lang).

Needs what make_scenes.py needs.
"""

import argparse
import runpy
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf

RATE = 16_000
LANGUAGES = ["de", "en", "es", "fr", "it", "ru"]
REFLECTIONS = 40


class Scenes:
    def __init__(self, script: Path, data: Path, output: Path, seed: int) -> None:
        self.tool = runpy.run_path(str(script))
        self.noise = script.parent.parent / "data/noise/city.flac"
        self.data, self.output, self.rng = data, output, np.random.default_rng(seed)
        self.paths, self.text = self.table("wav.scp"), self.table("text")
        (output / "audio").mkdir(parents=True)

    def table(self, name: str) -> dict[str, str]:
        return dict(self.tool["read_table"](self.data / name))

    def speech(self, key: str) -> Any:
        samples = self.tool["read_mono"](self.data / self.paths[key])
        return samples / samples.std()

    def save(self, key: str, samples: Any, **columns: str) -> None:
        sf.write(self.output / f"audio/{key}.flac", samples, RATE)
        for name, value in {"wav.scp": f"audio/{key}.flac", **columns}.items():
            self.append(name, f"{key} {value}")

    def append(self, name: str, line: str) -> None:
        with (self.output / name).open("a") as file:
            print(line, file=file)

    def conversation(self, minutes: float) -> None:
        speaker, rng, end = self.table("utt2spk"), self.rng, int(minutes * 60 * RATE)
        names = [name for name, _ in Counter(speaker.values()).most_common(2)]
        turns = [cycle(key for key in self.paths if speaker[key] == name) for name in names]
        voices, free = np.zeros((2, end)), [0, 0]
        said: list[list[str]] = [[], []]
        talker, start = 0, RATE // 2
        while True:
            key = next(turns[talker])
            speech, start = self.speech(key), max(start, free[talker])
            if start + len(speech) > end:
                break
            voices[talker, start : start + len(speech)] = speech
            said[talker].append(self.text[key])
            times = f"{start / RATE:.2f} {len(speech) / RATE:.2f}"
            self.append("rttm", f"SPEAKER conversation 1 {times} <NA> <NA> {talker + 1} <NA> <NA>")
            free[talker] = start + len(speech) + RATE // 4
            start += int(len(speech) * rng.uniform(0.4, 1.15))
            monologue = [who for who, at in enumerate([0.3, 0.7]) if 0 <= start - at * end < 60 * RATE]
            talker = monologue[0] if monologue else 1 - talker
        noise = np.resize(self.tool["read_mono"](self.noise), end)
        images = self.tool["room_images"]([*voices, noise], 0.4, REFLECTIONS, rng)
        mixed = self.tool["mix"](images[0] + images[1], images[2], 20, rng)
        self.save("conversation", mixed, text_spk1=" ".join(said[0]), text_spk2=" ".join(said[1]))

    def languages(self, count: int) -> None:
        language, rng = self.table("utt2lang"), self.rng
        for index in range(count):
            pair = rng.choice(LANGUAGES, 2, replace=False)
            keys = [str(rng.choice([key for key in self.paths if language[key] == tag])) for tag in pair]
            sources = [self.speech(key) for key in keys]
            images = self.tool["room_images"](sources, rng.uniform(0.2, 0.5), REFLECTIONS, rng)
            mixed = self.tool["mix"](images[0], images[1], rng.uniform(-3, 3), rng)
            texts = {f"text_spk{number}": self.text[key] for number, key in enumerate(keys, 1)}
            self.save(f"pair{index:03}", mixed, languages=" ".join(pair), parts=" ".join(keys), **texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", type=Path)
    parser.add_argument("scene", choices=["conversation", "languages"])
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    scenes = Scenes(args.script, args.data, args.output, args.seed)
    if args.scene == "conversation":
        scenes.conversation(args.minutes)
    else:
        scenes.languages(args.count)


if __name__ == "__main__":
    main()
