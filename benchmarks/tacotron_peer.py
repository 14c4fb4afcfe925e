#!/usr/bin/env python3
"""Time the training steps of ESPnet's Tacotron 2, as the peer of training.py.

    benchmarks/tacotron_peer.py RECIPE.toml TRAIN [--epochs N] [--threads N] [--bf16]

RECIPE.toml is the one in a folder that `otolith train tacotron2` wrote, and gives every size. The peer has its
best: features that are ready in memory, batches of equal lengths, no zoneout, and fused AdamW.
"""

import argparse
import json
import resource
import statistics
import time
import tomllib
from pathlib import Path
from typing import Any

import soundfile
import torch
from espnet2.tts.feats_extract.log_mel_fbank import LogMelFbank
from espnet2.tts.tacotron2 import Tacotron2
from torch.nn.utils.rnn import pad_sequence

LETTERS = 128


def network(model: dict[str, Any], bins: int) -> Tacotron2:
    width, attention = model["encoder_width"], model["attention"]
    return Tacotron2(
        LETTERS,
        bins,
        embed_dim=width,
        eunits=width,
        econv_chans=width,
        econv_layers=model["encoder_layers"],
        econv_filts=model["kernel"],
        adim=attention["width"],
        aconv_chans=attention["filters"],
        aconv_filts=attention["reach"],
        dlayers=model["decoder_layers"],
        dunits=model["decoder_width"],
        prenet_units=model["prenet_width"],
        postnet_layers=model["postnet_layers"],
        postnet_chans=model["postnet_width"],
        postnet_filts=model["kernel"],
        reduction_factor=model["reduction"],
        zoneout_rate=0.0,
    )


def batches(data: Path, recipe: dict[str, Any]) -> list[list[torch.Tensor]]:
    """Each is the letters, their counts, the frames and their counts."""
    features = recipe["features"]
    window, hop = (int(features[key] * features["rate"] / 1000) for key in ("window_ms", "hop_ms"))
    extract = LogMelFbank(features["rate"], window, hop_length=hop, n_mels=features["bins"])
    texts, paths = (
        dict(line.split(maxsplit=1) for line in (data / name).read_text().splitlines())
        for name in ("text", "wav.scp")
    )
    examples = []
    for name, path in paths.items():
        samples = torch.from_numpy(soundfile.read(data / path, dtype="float32")[0])
        frames = extract(samples[None], torch.tensor([len(samples)]))[0][0]
        examples.append((torch.tensor(list(texts[name].lower().encode("ascii", "ignore"))), frames))
    groups: list[list[tuple[torch.Tensor, torch.Tensor]]] = [[]]
    most = recipe["batch"]["seconds"] * 1000 / features["hop_ms"]
    for example in sorted(examples, key=lambda example: len(example[1])):
        if sum(len(frames) for _, frames in [*groups[-1], example]) > most:
            groups.append([])
        groups[-1].append(example)
    # ESPnet's encoder packs its sequences, and so wants the longest text first.
    sides = [zip(*sorted(group, key=lambda example: -len(example[0])), strict=True) for group in groups]
    return [
        [
            tensor
            for side in both
            for tensor in (pad_sequence(list(side), batch_first=True), torch.tensor([len(x) for x in side]))
        ]
        for both in sides
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("train", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--bf16", action="store_true", help="with autocast")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    recipe = tomllib.loads(args.recipe.read_text())
    model, data = network(recipe["model"], recipe["features"]["bins"]), batches(args.train, recipe)
    optimizer, seconds = torch.optim.AdamW(model.parameters(), fused=True), []
    for _ in range(args.epochs):
        start = time.perf_counter()
        for batch in data:
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=args.bf16):
                loss = model(*batch)[0]
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    audio = sum(int(batch[3].sum()) for batch in data) * recipe["features"]["hop_ms"] / 1000
    report = {
        "audio_seconds_per_second": round(audio / statistics.median(seconds), 1),
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "parameters": sum(tensor.numel() for tensor in model.parameters()),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
