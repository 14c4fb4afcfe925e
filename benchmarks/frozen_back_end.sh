#!/usr/bin/env bash
# Trains front ends through frozen recognisers, and scores them for the table in docs/front-ends.md.
#
#     benchmarks/frozen_back_end.sh TRAIN VALID TEST NOISE MAKE_SCENES WORK
#
# TRAIN, VALID and TEST are Kaldi directories of clean speech. NOISE holds the folders train and test, as
# an4_scenes.sh leaves them in its WORK/noise. MAKE_SCENES, sox and PYTHON are as for that script.
set -euo pipefail
train=$1 valid=$2 test=$3 noise=$4 maker=$5 work=$(realpath -m "$6")
otolith=${OTOLITH:-$(dirname "$0")/../target/release/otolith}

if [[ ! -d $work/mic1 ]]; then
    "${PYTHON:-python3}" "$maker" far "$test" "$work/test" --count 1000 --noise "$noise/test"
    mkdir -p "$work/draft/audio"
    cp "$work"/test/{wav.scp,text} "$work/draft"
    for file in "$work"/test/audio/*; do sox "$file" "$work/draft/audio/${file##*/}" remix 1; done
    mv "$work/draft" "$work/mic1"
fi

# NAME SCENES MODEL [OPTION]...
score() {
    "$otolith" transcribe "$work/$2" --model "$3" "${@:4}" --quiet --format kaldi --output "$work/$1.txt"
    echo "$1 $("$otolith" score "$work/test" "$work/$1.txt" --normalize english --json)"
}

for run in parakeet:9 wav2vec2:7; do
    model=${run%:*}
    "$otolith" train multichannel --init "$model" --train "$train" --valid "$valid" --output "$work/m-$model" \
        --epochs "${run#*:}" --set "scenes.noise.path=$noise/train" --threads 1 --quiet
    score "$model-mic1" mic1 "$model"
    score "$model-blind" test "$model" --channels array
    score "$model-trained" test "$work/m-$model"
    "$otolith" score "$work/test" "$work/$model-trained.txt" --compare "$work/$model-blind.txt" --normalize english
done
