#!/usr/bin/env python3
"""Compare Otolith's fine-tuning with that of transformers and PEFT.

    benchmarks/finetuning.py speed DATA [CASE...]
    benchmarks/finetuning.py same-text MODEL_FOLDER DATA

`speed` trains both for one epoch on the same utterances, and prints a JSON line for each case: seconds of
audio for each second of training steps, and the peak memory of the whole process. Whisper gets a window for
each utterance, as the peer gives it, and is also timed with its default of joined ones. `same-text` counts the
utterances that both decode to the same text, greedily and at f32.

DATA is a Kaldi data directory of 16 kHz mono files, of which those over 30 s are left out. Needs torch,
transformers, peft, librosa and soundfile.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import soundfile
from compare import measure

RANK = 16
FEWEST_BATCHES = 10
# Whisper's window.
MAX_SECONDS = 30
# The peer's. `autocast` has f32 weights and bf16 products. `bf16` has bf16 weights too, which suits only
# LoRA: the small updates of full fine-tuning would be rounded away.
PRECISIONS = ["f32", "autocast", "bf16"]


class Case(NamedTuple):
    model: str
    method: str
    # The peer's fastest, on a CPU with AVX-512 bf16.
    precision: str
    # Of audio to train on.
    seconds: float


CASES = {
    "wav2vec2-lora": Case("facebook/wav2vec2-base-960h", "lora", "bf16", 180),
    "wav2vec2-full": Case("facebook/wav2vec2-base-960h", "full", "autocast", 150),
    "whisper-tiny-lora": Case("openai/whisper-tiny", "lora", "bf16", 180),
    "whisper-tiny-full": Case("openai/whisper-tiny", "full", "autocast", 180),
    "whisper-small-lora": Case("openai/whisper-small", "lora", "bf16", 50),
    "parakeet-lora": Case("nvidia/parakeet-tdt-0.6b-v3", "lora", "bf16", 90),
    "parakeet-ctc-lora": Case("nvidia/parakeet-ctc-0.6b", "lora", "bf16", 120),
}


class Utterance(NamedTuple):
    id: str
    path: Path
    text: str
    seconds: float


def read_table(text: str) -> dict[str, str]:
    return {words[0]: " ".join(words[1:]) for words in map(str.split, text.splitlines()) if words}


def read_data(folder: Path) -> list[Utterance]:
    paths, texts = (read_table((folder / name).read_text()) for name in ["wav.scp", "text"])
    files = {name: (folder / path).resolve() for name, path in paths.items()}
    found = (
        Utterance(name, file, texts[name], soundfile.info(file).duration) for name, file in files.items()
    )
    return [utterance for utterance in found if utterance.seconds <= MAX_SECONDS]


def write_data(folder: Path, utterances: list[Utterance]) -> str:
    folder.mkdir()
    (folder / "wav.scp").write_text("".join(f"{own.id} {own.path}\n" for own in utterances))
    (folder / "text").write_text("".join(f"{own.id} {own.text}\n" for own in utterances))
    return str(folder)


def first(utterances: list[Utterance], seconds: float) -> list[Utterance]:
    """The fewest from the start that last so long, or all."""
    taken: list[Utterance] = []
    for utterance in utterances:
        if seconds <= 0:
            break
        taken.append(utterance)
        seconds -= utterance.seconds
    return taken


def train(command: list[str], metrics: Path) -> tuple[float, float]:
    """The speed and the peak megabytes of a command that trains for one epoch."""
    _, peak = measure(command)
    (epoch,) = (line for line in map(json.loads, metrics.read_text().splitlines()) if line["epoch"] == 1)
    return epoch["audio_s"] / epoch["seconds"], peak


def own_speed(args: argparse.Namespace, case: Case, data: list[str], *changes: str) -> tuple[float, float]:
    settings = [f"tuning.method={case.method}", "tuning.style=transcripts", "augment.speeds=[1.0]"]
    settings += [f"batch.seconds={args.batch_seconds}", *changes]
    settings += [f"tuning.rank={RANK}"] if case.method == "lora" else []
    with tempfile.TemporaryDirectory() as run:
        command = [args.otolith, "train", "finetune", "--init", case.model, "--output", run, "--quiet"]
        command += ["--train", data[0], "--valid", data[1], "--epochs", "1", "--threads", args.threads]
        return train(command + [f"--set={setting}" for setting in settings], Path(run, "metrics.jsonl"))


def speed(args: argparse.Namespace) -> None:
    for name in args.cases or CASES:
        model, method, precision, seconds = case = CASES[name]
        precision, joined = args.peer_precision or precision, {}
        recase = str.upper if "wav2vec2" in model else str.lower
        *utterances, held_out = (own._replace(text=recase(own.text)) for own in read_data(args.data))
        utterances = first(utterances, args.seconds or seconds)
        # Otolith would make the batches of so little audio smaller, so it goes through it several times.
        rounds = math.ceil(FEWEST_BATCHES * args.batch_seconds / sum(own.seconds for own in utterances))
        repeated = [own._replace(id=f"{own.id}-{number}") for number in range(rounds) for own in utterances]
        with tempfile.TemporaryDirectory() as scratch:
            sets = {"once": utterances, "repeated": repeated, "valid": [held_out]}
            data, *own_data = (write_data(Path(scratch, folder), own) for folder, own in sets.items())
            ours, peak = own_speed(args, case, own_data, *["tuning.join=0"] * ("whisper" in model))
            if "whisper" in model:
                joined = {"with_joined_windows": round(own_speed(args, case, own_data)[0], 1)}

            script, metrics = Path(__file__).with_name("finetuning_peer.py"), Path(scratch, "peer.jsonl")
            command = [sys.executable, str(script), model, method, precision, data, str(metrics)]
            command += ["--batch-seconds", str(args.batch_seconds), "--threads", args.threads]
            theirs, peer_peak = train(command, metrics)
        report = {"case": name, "audio_seconds_per_second": round(ours, 1), "peak_mb": round(peak)}
        report |= {"peer_audio_seconds_per_second": round(theirs, 1), "peer_peak_mb": round(peer_peak)}
        report |= {"peer_precision": precision, "speedup": round(ours / theirs, 2), **joined}
        print(json.dumps(report), flush=True)


def same_text(args: argparse.Namespace) -> None:
    # Not at the top: a child's peak memory starts from its parent's, so `speed` must not load torch.
    import transformers
    from same_tokens import reference_tokens

    utterances = read_data(args.data)[: args.count]
    with tempfile.TemporaryDirectory() as scratch:
        data = write_data(Path(scratch, "data"), utterances)
        command = [args.otolith, "transcribe", data, "--model", args.model, "--language", args.language]
        command += ["--precision", "f32", "--beam", "1", "--format", "kaldi", "--threads", args.threads]
        ours = read_table(subprocess.check_output([*command, "--quiet"], text=True))
    tokenizer = transformers.AutoProcessor.from_pretrained(args.model).tokenizer
    found = reference_tokens(args.model, [str(own.path) for own in utterances], args.language)
    same = 0
    for utterance, tokens in zip(utterances, found, strict=True):
        theirs = " ".join(tokenizer.decode(tokens, skip_special_tokens=True, group_tokens=False).split())
        if theirs == ours[utterance.id]:
            same += 1
        else:
            print(f"{utterance.id}\n  otolith:      {ours[utterance.id]}\n  transformers: {theirs}")
    print(f"the same text on {same} of {len(utterances)} utterances")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    timing, text = commands.add_parser("speed"), commands.add_parser("same-text")
    text.add_argument("model")
    for command, run in [(timing, speed), (text, same_text)]:
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
        command.add_argument("--threads", default="2", help="of Otolith, and of the peer when it is timed")
        command.add_argument(
            "--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith")
        )
    timing.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    timing.add_argument("--seconds", type=float, help="of audio to train on, in place of each case's own")
    timing.add_argument("--batch-seconds", type=float, default=30.0)
    timing.add_argument("--peer-precision", choices=PRECISIONS, help="in place of each case's own")
    text.add_argument("--count", type=int, default=50, help="how many utterances to compare")
    text.add_argument("--language", default="en")
    args = parser.parse_args()
    if unknown := [name for name in getattr(args, "cases", []) if name not in CASES]:
        parser.error(f"{unknown[0]} is not a case; choose from {', '.join(CASES)}")
    args.run(args)


if __name__ == "__main__":
    main()
