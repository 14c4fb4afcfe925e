#!/usr/bin/env bash
# Trains and scores the tables of docs/front-ends.md. Scenes and runs that are finished in WORK are not repeated.
#
#     benchmarks/an4_scenes.sh AN4 NOISE MAKE_SCENES MODELS WORK
#
# AN4 holds the Kaldi directories train, dev and test, and NOISE recordings as FLAC. MAKE_SCENES is the script that
# puts utterances into rooms from pyroomacoustics. MODELS holds conformer, transformer and rnn, as an4.sh trains them.
# It needs sox, and a PYTHON with pyroomacoustics, soundfile, soxr and fast_bss_eval.
set -euo pipefail
data=$1 noise=$2 maker=$3 models=$4 work=$(realpath -m "$5") root=$(dirname "$0")/..
otolith=${OTOLITH:-$root/target/release/otolith} python=${PYTHON:-python3} scenes=$work/scenes/test

# NAME SCENE [OPTION]: makes a set of scenes, and a copy of its first microphone.
make_scenes() {
    [[ -d $scenes/$1-mic1 ]] && return
    "$python" "$maker" "${@:2}" "$data/test" "$scenes/$1" --count 1000 --noise "$work/noise/test"
    mkdir -p "$scenes/draft/audio"
    cp "$scenes/$1"/{wav.scp,text*} "$scenes/draft"
    for file in "$scenes/$1"/audio/*; do sox "$file" "$scenes/draft/audio/${file##*/}" remix 1; done
    mv "$scenes/draft" "$scenes/$1-mic1"
}

# NAME RECIPE INIT [OPTION]...
train() {
    "$otolith" train "$2" --init "$3" "${@:4}" --train "$data/train" --valid "$data/dev" --output "$work/$1" \
        --threads 1 --quiet
}

# NAME SCENES MODEL [OPTION]...
score() {
    "$otolith" transcribe "$scenes/$2" --model "$3" "${@:4}" --quiet --format kaldi --output "$work/$1.$2"
    echo "$1 $2 $("$otolith" score "$scenes/$2" "$work/$1.$2" --json)"
}

# SCENES FIRST SECOND: tests the difference between two files of hypotheses.
compare() {
    echo "$2 against $3 $("$otolith" score "$scenes/$1" "$work/$2" --compare "$work/$3" --json)"
}

# NAME SCENES [OPTION]...
sdr() {
    [[ -d $work/$1-$2-audio ]] || "$otolith" enhance "$scenes/$2" "${@:3}" --quiet --output "$work/$1-$2-audio"
    local measure=("$python" "$root/benchmarks/sdr.py" "$scenes/$2" "$work/$1-$2-audio")
    echo "$1 $2 SDR $("${measure[@]}")"
    [[ $2 != far ]] || echo "$1 $2 dry SDR $("${measure[@]}" --dry "$data/test")"
}

# Training hears the first half of each noise, and the test the second.
mkdir -p "$work"/noise/{train,test}
for file in "$noise"/*.flac; do
    half=$(($(soxi -s "$file") / 2))s
    sox "$file" "$work/noise/train/${file##*/}" trim 0 "$half"
    sox "$file" "$work/noise/test/${file##*/}" trim "$half"
done
make_scenes far far
make_scenes anechoic overlap --anechoic
make_scenes overlap overlap

noisy=(--set "scenes.noise.path=$work/noise/train")
train far-field far-field "$models/conformer" "${noisy[@]}"
train multichannel multichannel "$work/far-field" "${noisy[@]}"
train multispeaker multispeaker "$models/conformer"
row=(--set loss.intermediate_ctc=0 --set optimizer.rate=0.002)
train multispeaker-transformer multispeaker "$models/transformer" "${row[@]}" --epochs 45 --set talkers.own_layers=3
train multispeaker-rnn multispeaker "$models/rnn" "${row[@]}" --epochs 36 --set batch.sort_pool=256 \
    --set talkers.mixture_layers=1 --set talkers.own_layers=1
train mimo mimo "$models/conformer"
train mimo-transformer mimo "$models/conformer" --set array.masks.kind=transformer
train mimo-no-wpe mimo "$models/conformer" --set array.wpe.taps=0
train mimo-unscheduled mimo "$models/conformer" --set staging.clean_share=0 --set staging.curriculum=0

# The same front end, without the pass that only inference has.
mkdir -p "$work/unrefined"
cp "$work"/multichannel/{model.safetensors,tokens.json} "$work/unrefined"
sed 's/"refinements": null/"refinements": 0/' "$work/multichannel/config.json" >"$work/unrefined/config.json"

score conformer far-mic1 "$models/conformer"
score far-field far-mic1 "$work/far-field"
score conformer-blind far "$models/conformer" --channels array
score far-field-blind far "$work/far-field" --channels array
score multichannel far "$work/multichannel"
score unrefined far "$work/unrefined"
compare far multichannel.far far-field.far-mic1
compare far multichannel.far far-field-blind.far
sdr blind far
sdr multichannel far --model "$work/multichannel"
sdr unrefined far --model "$work/unrefined"

for set in anechoic overlap; do
    score conformer "$set-mic1" "$models/conformer"
    score conformer-blind "$set" "$models/conformer" --channels array --speakers 2
    for model in multispeaker{,-transformer,-rnn}; do score "$model" "$set-mic1" "$work/$model"; done
    for model in mimo{,-transformer,-no-wpe,-unscheduled}; do score "$model" "$set" "$work/$model"; done
    compare "$set" "multispeaker-transformer.$set-mic1" "multispeaker-rnn.$set-mic1"
    for variant in transformer no-wpe unscheduled; do compare "$set" "mimo.$set" "mimo-$variant.$set"; done
    sdr mimo "$set" --model "$work/mimo"
done
