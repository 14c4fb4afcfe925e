#!/usr/bin/env python3
"""Count the clips on which Otolith at f32 and transformers choose the same tokens.

    cargo build --release --example tokens
    benchmarks/same_tokens.py MODEL_FOLDER CLIP...

The clips are 16 kHz mono. Needs torch, transformers, librosa and soundfile.
"""

import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import soundfile
import torch
import transformers

MODELS = {"whisper": "AutoModelForSpeechSeq2Seq", "parakeet_tdt": "AutoModelForTDT"}


def load(folder: str, dtype: torch.dtype) -> Any:
    kind = transformers.AutoConfig.from_pretrained(folder).model_type
    loader = getattr(transformers, MODELS.get(kind, "AutoModelForCTC"))
    return loader.from_pretrained(folder, dtype=dtype).eval()


def reference_tokens(folder: str, clips: list[str], language: str = "en") -> list[list[int]]:
    model = load(folder, torch.float32)
    kind = model.config.model_type
    torch.set_grad_enabled(False)
    extractor = transformers.AutoProcessor.from_pretrained(folder).feature_extractor
    results = []
    for clip in clips:
        audio, rate = soundfile.read(clip, dtype="float32")
        inputs = extractor(audio, sampling_rate=rate, return_tensors="pt")
        if kind == "whisper":
            ids = model.generate(**inputs, language=language)[0].tolist()
            results.append([token for token in ids if token < model.config.eos_token_id])
        elif kind == "parakeet_tdt":
            ids = model.generate(**inputs).sequences[0].tolist()
            results.append([token for token in ids if token != model.config.blank_token_id])
        else:
            ids = model.generate(**inputs) if kind == "parakeet_ctc" else model(**inputs).logits.argmax(-1)
            merged = (token for token, _ in itertools.groupby(ids[0].tolist()))
            results.append([token for token in merged if token != model.config.pad_token_id])
    return results


def main() -> None:
    folder, *clips = sys.argv[1:]
    kind = json.loads((Path(folder) / "config.json").read_text())["model_type"]
    example = Path(__file__).parent.parent / "target/release/examples/tokens"
    lines = subprocess.check_output([str(example), kind.split("_")[0], folder, *clips]).splitlines()
    pairs = zip(lines, reference_tokens(folder, clips), strict=True)
    print(f"{kind}: the same tokens on {sum(json.loads(a) == b for a, b in pairs)} of {len(clips)} clips")


if __name__ == "__main__":
    main()
