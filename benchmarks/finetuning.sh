#!/usr/bin/env bash
# Fine-tunes and scores the models of the first table in docs/finetuning.md.
#
#     benchmarks/finetuning.sh AN4 SPANISH RUSSIAN LIBRISPEECH WORK
#
# The first three hold the Kaldi directories train, dev and test; multilingual.sh leaves Asterisk's languages so in
# its WORK. LIBRISPEECH holds clean and other. It needs GNU time.
set -euo pipefail
an4=$1 spanish=$2 russian=$3 librispeech=$4 work=$5
otolith=${OTOLITH:-$(dirname "$0")/../target/release/otolith}
mkdir -p "$work"

# MODEL DATA NORMALIZER [OPTION]...
score() {
    "$otolith" transcribe "$2" --model "$1" "${@:4}" --quiet --format kaldi > "$work/heard"
    for unit in word char; do
        echo "$1 $2 $unit $("$otolith" score "$2" "$work/heard" --normalize "$3" --unit $unit --json)"
    done
}

# NAME MODEL DATA EPOCHS OTHER_SPEECH [OPTION]...
row() {
    /usr/bin/time -f "$1: %U + %S s, %M KB" "$otolith" train finetune --init "$2" --train "$3/train" --valid "$3/dev" \
        --output "$work/$1" --epochs "$4" --threads 1 --quiet
    for model in "$2" "$work/$1"; do
        score "$model" "$3/test" basic "${@:6}"
        score "$model" "$librispeech/$5" english
    done
}

row wav2vec2-an4 wav2vec2 "$an4" 6 clean
row whisper-an4 whisper-tiny "$an4" 5 clean --language en
row parakeet-es parakeet "$spanish" 5 other
row wav2vec2-ru wav2vec2 "$russian" 10 clean
