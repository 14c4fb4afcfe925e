#!/usr/bin/env python3
"""One epoch of fine-tuning in transformers, as fast as it goes on a CPU. finetuning.py runs this.

Features are computed beforehand, batches are sorted by length, and a first step is not timed. There is no
dropout, masking or gradient checkpointing. Needs torch, transformers, peft, librosa and soundfile.
"""

import argparse
import json
import re
import time
from pathlib import Path
from typing import Any

import peft
import soundfile
import torch
import transformers
from finetuning import PRECISIONS, RANK, Utterance, read_data
from same_tokens import load

# Every family's names for the projections of attention and of the feed-forward blocks.
ADAPTED = r".*\.([qkvo]_proj|out_proj|fc[12]|linear[12]|intermediate_dense|output_dense)"
# What Otolith leaves as it is, even when it trains all else.
STEM = r"feature_projection|pos_conv_embed|subsampling|encoder\.(conv[12]|embed_positions)"
IGNORED_LABEL = -100


def batches(utterances: list[Utterance], seconds: float) -> list[list[Utterance]]:
    """Utterances of like length, with at most `seconds` of audio unless there is only one."""
    found: list[list[Utterance]] = [[]]
    for utterance in sorted(utterances, key=lambda utterance: utterance.seconds):
        if found[-1] and sum(own.seconds for own in found[-1]) + utterance.seconds > seconds:
            found.append([])
        found[-1].append(utterance)
    return found


def prepare(processor: Any, kind: str, batch: list[Utterance], dtype: torch.dtype) -> Any:
    """The arguments of the model's forward pass."""
    audio = [soundfile.read(utterance.path, dtype="float32")[0] for utterance in batch]
    texts = [own.text for own in batch]
    if kind.startswith("parakeet"):
        return processor(audio, text=texts, sampling_rate=16000).to(dtype)
    padding = "max_length" if kind == "whisper" else "longest"
    inputs = processor.feature_extractor(audio, sampling_rate=16000, padding=padding, return_tensors="pt")
    tokens = processor.tokenizer(texts, padding=True, return_attention_mask=True, return_tensors="pt")
    labels = tokens.input_ids.masked_fill(tokens.attention_mask == 0, IGNORED_LABEL)
    # Whisper puts the start token in front by itself.
    inputs["labels"] = labels[:, 1:].contiguous() if kind == "whisper" else labels
    return inputs.to(dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("method", choices=["lora", "full"])
    parser.add_argument("precision", choices=PRECISIONS)
    parser.add_argument("data", type=Path)
    parser.add_argument("metrics", type=Path, help="where to write the epoch's `seconds` and `audio_s`")
    parser.add_argument("--batch-seconds", type=float, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    transformers.logging.disable_progress_bar()

    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    # The model stays in evaluation mode, which turns off the dropout and masking but not the gradients.
    model, processor = load(args.model, dtype), transformers.AutoProcessor.from_pretrained(args.model)
    kind = model.config.model_type
    model.config.use_cache = False
    if kind == "wav2vec2":
        model.freeze_feature_encoder()
    for name, weight in model.named_parameters():
        weight.requires_grad &= not re.search(STEM, name)
    if args.method == "lora":
        adapters = peft.LoraConfig(r=RANK, target_modules=ADAPTED)
        model = peft.get_peft_model(model, adapters, autocast_adapter_dtype=False).eval()
    optimizer = torch.optim.AdamW([own for own in model.parameters() if own.requires_grad], 1e-5, fused=True)

    def step(inputs: Any) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=args.precision == "autocast"):
            loss = model(**inputs).loss
        if not loss.isfinite():
            raise SystemExit(f"the loss of {args.model} at {args.precision} is {loss.item()}")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    utterances = read_data(args.data)
    epoch = [prepare(processor, kind, batch, dtype) for batch in batches(utterances, args.batch_seconds)]
    step(prepare(processor, kind, batches(utterances, 0)[0], dtype))
    start = time.perf_counter()
    for inputs in epoch:
        step(inputs)
    seconds, audio = time.perf_counter() - start, sum(utterance.seconds for utterance in utterances)
    args.metrics.write_text(json.dumps({"epoch": 1, "seconds": seconds, "audio_s": audio}) + "\n")


if __name__ == "__main__":
    main()
