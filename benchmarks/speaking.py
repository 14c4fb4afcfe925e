#!/usr/bin/env python3
"""Measure `otolith speak` beside piper-tts: word errors through Parakeet, speed, first audio, and scaling.

Both speak each transcript of DATA into a WAV file of its own, with the same voice. Otolith's time is that of
the whole command. Piper's leaves out starting Python and loading the voice, and is the better of its two ways
to use the threads: all on each sentence, or one for each. It gets lower case, as it spells out some capitals.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime
from piper import PiperVoice

# Bytes of a WAV header and a tenth of a second.
FIRST_AUDIO = 44 + 4410


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cost(*command: str | Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    # A child's peak would start at this process's own.
    peak = subprocess.run(["time", "-f", "%M", *command], check=True, stderr=subprocess.PIPE).stderr
    return time.perf_counter() - start, int(peak.split()[-1]) / 1024


def audio_seconds(folder: Path) -> float:
    total = 0.0
    for path in folder.rglob("*.wav"):
        with wave.open(str(path)) as audio:
            total += audio.getnframes() / audio.getframerate()
    return total


def time_piper(graph: Path, texts: dict[str, str], folder: Path, sentences: int, threads: int) -> float:
    """Speaks so many sentences at once, each on so many threads."""
    voice, options = PiperVoice.load(graph), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    voice.session = onnxruntime.InferenceSession(graph, options)
    list(voice.synthesize("This warms it up."))
    folder.mkdir()

    def speak(name: str) -> None:
        with wave.open(str(folder / f"{name}.wav"), "wb") as audio:
            voice.synthesize_wav(texts[name].lower(), audio)

    start = time.perf_counter()
    with ThreadPoolExecutor(sentences) as pool:
        list(pool.map(speak, texts))
    return time.perf_counter() - start


def first_audio(command: list[str], text: str, runs: int) -> float:
    """The median seconds from the start of the process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdin.write(text.encode())
            process.stdin.close()
            assert len(process.stdout.read(FIRST_AUDIO)) == FIRST_AUDIO
            times.append(time.perf_counter() - start)
            process.kill()
    return statistics.median(times)


def error_rate(otolith: str, data: Path, spoken: Path) -> float:
    heard = spoken.with_suffix(".txt")
    output(otolith, "transcribe", spoken, "--model", "parakeet", "--format", "kaldi", "-q", "-o", heard)
    score = output(otolith, "score", data, heard, "--normalize", "english", "--json")
    return float(json.loads(score)["error_rate"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a Kaldi data directory")
    parser.add_argument("--otolith", default="target/release/otolith")
    parser.add_argument("--model", default="en_US-ljspeech-medium", help="the name of a Piper voice")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    [graph] = Path(output(args.otolith, "models", "pull", args.model).strip()).glob("*.onnx")
    speak = [args.otolith, "speak", "-q", "--model", args.model, "--threads", str(args.threads)]
    texts = dict(line.split(maxsplit=1) for line in (args.data / "text").read_text().splitlines())

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        seconds = {"otolith": cost(*speak, "--data", args.data, "-o", work / "otolith")[0]}
        ways = {"piper": (1, args.threads), "piper-parallel": (args.threads, 1)}
        seconds |= {way: time_piper(graph, texts, work / way, *counts) for way, counts in ways.items()}
        speeds = {way: audio_seconds(work / way) / taken for way, taken in seconds.items()}
        for way, speed in speeds.items():
            print(f"{way}: {seconds[way]:.2f} s, {speed:.1f} times real time")
        print(f"otolith / piper at its best: {speeds['otolith'] / max(speeds[way] for way in ways):.2f}")
        for way in ("otolith", "piper"):
            print(f"{way}: WER {error_rate(args.otolith, args.data, work / way):.2f}")

        sentences = [f"{text.capitalize()}.\n" for text in texts.values()]
        piper = [sys.executable, "-m", "piper", "--model", str(graph), "--output-raw"]
        for label, text in [("first", sentences[0]), ("longest", max(sentences, key=len))]:
            ours, theirs = first_audio([*speak, "-o", "-"], text, 7), first_audio(piper, text, 1)
            print(f"first audio of the {label} sentence: otolith {ours:.3f} s, piper {theirs:.2f} s")

        for copies in (1, 10):
            (work / "long.txt").write_text("".join(sentences[: len(sentences) // 2]) * copies)
            taken, peak = cost(*speak, work / "long.txt", "-o", work / "long.wav")
            print(f"{copies} times half of the text: {taken:.2f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
