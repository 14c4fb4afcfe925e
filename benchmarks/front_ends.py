#!/usr/bin/env python3
"""Time training steps of the multichannel, multispeaker and mimo models beside ESPnet's modules.

    benchmarks/front_ends.py FAR OVERLAP

FAR and OVERLAP are Kaldi data directories of array recordings at 16 kHz: FAR has `text`, and OVERLAP has
`text_spk1` and `text_spk2`. Run it with a Python that has espnet 202511.

Both sides train on the same batches, with the recipe's sizes in the shape that ESPnet's modules have: masks from
each microphone's magnitudes, at the frame rate of the features. Both parameter counts are printed, and so is
the speed of the recipe's own shape. Speeds are seconds of audio a second, in the median epoch's training steps.
Otolith's include the reading of audio, and ESPnet's do not.
"""

# These libraries are only partly typed.
# mypy: allow-untyped-calls, allow-subclassing-any

import argparse
import json
import math
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import soundfile
import torch
from espnet.nets.pytorch_backend.frontends.dnn_beamformer import DNN_Beamformer
from espnet.nets.pytorch_backend.frontends.dnn_wpe import DNN_WPE
from espnet2.asr import espnet_model, pit_espnet_model
from espnet2.asr.ctc import CTC
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.asr.encoder.abs_encoder import AbsEncoder
from espnet2.asr.encoder.conformer_encoder import ConformerEncoder
from espnet2.asr.encoder.transformer_encoder_multispkr import TransformerEncoder
from espnet2.layers.log_mel import LogMel
from espnet2.layers.stft import Stft
from espnet2.layers.utterance_mvn import utterance_mvn
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence
from torch_complex.tensor import ComplexTensor

Config = dict[str, Any]
Batch = dict[str, torch.Tensor]

RATE, FFT, HOP, BATCH = 16_000, 512, 160, 8
SHARED = [
    f"batch={{utterances={BATCH},seconds=1000,sort_pool=1000000}}",
    "augment={speeds=[1.0],tempo=0.0,splice={share=0.0}}",
    "tokens.unit=char",
    "loss.intermediate_ctc=0",
]
ARRAY = [
    "encoder.channels=96",
    "array={inputs='magnitudes',window_ms=32,hop_ms=10,post_filter=0,wpe={masking=1}}",
]
# ESPnet forks only a Transformer with absolute positions.
FORKED = ["encoder.channels=96", "encoder.kind=transformer", "encoder.positions=absolute"]


class Listener(AbsEncoder):
    """ESPnet's modules from samples to frames. Its own front end would skip WPE or the beamformer at random."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        array, own, bins = config.get("array"), config["encoder"], config["features"]["bins"]
        self.width: int = own["width"]
        self.stft, self.log_mel = Stft(FFT, FFT, HOP), LogMel(RATE, FFT, bins)
        self.front_end = torch.nn.ModuleList()
        sizes = {"attention_heads": own["heads"], "linear_units": own["inner"]}
        if array:
            masks, wpe = [array["masks"][key] for key in ("layers", "cells", "width")], array["wpe"]
            if wpe["taps"]:
                self.front_end.append(
                    DNN_WPE("blstmp", FFT // 2 + 1, *masks, taps=wpe["taps"], delay=wpe["delay"])
                )
            heads = {"bnmask": array["talkers"] + 1, "badim": array["reference_width"]}
            self.front_end.append(DNN_Beamformer(FFT // 2 + 1, "blstmp", *masks, **heads))
            shape = {"macaron_style": True, "use_cnn_module": True, "cnn_module_kernel": own["kernel"]}
            self.encoder = ConformerEncoder(
                bins, self.width, num_blocks=own["layers"], rel_pos_type="latest", **shape, **sizes
            )
        else:
            forked = config["talkers"]["own_layers"]
            self.encoder = TransformerEncoder(
                bins, self.width, num_blocks=own["layers"] - forked, num_blocks_sd=forked, num_inf=2, **sizes
            )

    def output_size(self) -> int:
        return self.width

    def forward(
        self, samples: torch.Tensor, lengths: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        parts, lengths = self.stft(samples if self.front_end else samples[..., 0], lengths)
        voices: Any = ComplexTensor(parts[..., 0], parts[..., 1])
        for module in self.front_end:
            voices = module(voices, lengths)[0]
        voices = voices if isinstance(voices, list) else [voices]
        power = torch.stack([voice.real**2 + voice.imag**2 for voice in voices], 1).flatten(0, 1)
        features = utterance_mvn(*self.log_mel(power, lengths.repeat_interleave(len(voices))))
        frames, lengths, _ = self.encoder(*features)
        if len(voices) > 1:
            frames, lengths = frames.unflatten(0, (-1, len(voices))), lengths.view(-1, len(voices))
        return frames, lengths, None


def read_table(path: Path) -> dict[str, str]:
    return {key: rest for key, _, rest in (line.partition(" ") for line in path.read_text().splitlines())}


def read_batches(data: Path, talkers: int, microphones: int) -> tuple[list[Batch], list[str]]:
    """Batches of like lengths under the names that ESPnet's models take, and the tokens."""
    files = ["text"] if talkers == 1 else ["text_spk1", "text_spk2"]
    texts = {name: read_table(data / file) for name, file in zip(["text", "text_spk2"], files, strict=False)}
    characters = {character for table in texts.values() for text in table.values() for character in text}
    tokens = ["<blank>", "<unk>", *sorted(characters), "<sos/eos>"]
    examples = []
    for key, path in read_table(data / "wav.scp").items():
        example = {name: torch.tensor(list(map(tokens.index, table[key]))) for name, table in texts.items()}
        samples = soundfile.read(data / path, dtype="float32")[0][:, :microphones]
        examples.append(example | {"speech": torch.tensor(samples)})
    examples.sort(key=lambda example: -len(example["speech"]))
    batches = []
    for start in range(0, len(examples), BATCH):
        batch = {}
        for name in examples[0]:
            rows = [example[name] for example in examples[start : start + BATCH]]
            batch[name] = pad_sequence(rows, batch_first=True, padding_value=0 if name == "speech" else -1)
            batch[f"{name}_lengths"] = torch.tensor(list(map(len, rows)))
        batches.append(batch)
    return batches, tokens


def time_espnet(config: Config, data: Path, talkers: int, args: argparse.Namespace) -> tuple[float, int]:
    """Its speed and its parameters."""
    batches, tokens = read_batches(data, talkers, args.microphones)
    width, (heads, inner, layers) = (
        config["encoder"]["width"],
        map(config["decoder"].get, ["heads", "inner", "layers"]),
    )
    unused = dict.fromkeys(["frontend", "specaug", "normalize", "preencoder", "postencoder", "joint_network"])
    model = (espnet_model if talkers == 1 else pit_espnet_model).ESPnetASRModel(
        len(tokens),
        tokens,
        encoder=Listener(config),
        decoder=TransformerDecoder(len(tokens), width, heads, inner, layers),
        ctc=CTC(len(tokens), width, reduce=talkers == 1),
        lsm_weight=0.1,
        **unused,
        **({} if talkers == 1 else {"num_inf": talkers, "num_ref": talkers}),
    )
    optimizer, seconds = torch.optim.Adam(model.parameters(), 1e-4), []
    for _ in range(args.epochs):
        start = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            model(**{name: tensor.clone() for name, tensor in batch.items()})[0].backward()
            # ESPnet's trainer skips such steps too.
            if math.isfinite(torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)):
                optimizer.step()
        seconds.append(time.perf_counter() - start)
    audio = sum(int(batch["speech_lengths"].sum()) for batch in batches) / RATE
    return audio / statistics.median(seconds), sum(weights.numel() for weights in model.parameters())


def time_otolith(
    recipe: str, data: Path, changes: list[str], args: argparse.Namespace
) -> tuple[float, int, Config]:
    """Its speed, its parameters and its model's settings."""
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        command = [
            args.otolith,
            "train",
            recipe,
            "--train",
            str(data),
            "--valid",
            str(data),
            "--output",
            str(run),
        ]
        command += ["--epochs", str(args.epochs), "--threads", str(args.threads), "--quiet"]
        subprocess.run(command + [f"--set={change}" for change in SHARED + changes], check=True)
        epochs = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        weights = load_file(run / "model.safetensors")
        learnt = (weights[name] for name in weights if "running_" not in name and "normalize." not in name)
        return (
            statistics.median(epoch["audio_s"] / epoch["seconds"] for epoch in epochs),
            sum(tensor.numel() for tensor in learnt),
            json.loads((run / "config.json").read_text())["model"],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("far", type=Path)
    parser.add_argument("overlap", type=Path)
    parser.add_argument("--microphones", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--otolith", default=str(Path(__file__).parent.parent / "target/release/otolith"))
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    microphones = [f"staging.microphones=[{args.microphones},{args.microphones}]"]
    for recipe, data, talkers, own, matched in [
        ("multichannel", args.far, 1, microphones, ARRAY),
        ("multispeaker", args.overlap, 2, [], FORKED),
        ("mimo", args.overlap, 2, microphones, ARRAY),
    ]:
        speed, parameters, config = time_otolith(recipe, data, own + matched, args)
        peer_speed, peer_parameters = time_espnet(config, data, talkers, args)
        report = {
            "recipe": recipe,
            "parameters": parameters,
            "peer_parameters": peer_parameters,
            "speed": round(speed, 1),
            "peer_speed": round(peer_speed, 1),
            "speedup": round(speed / peer_speed, 2),
            "own_shape_speed": round(time_otolith(recipe, data, own, args)[0], 1),
        }
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
