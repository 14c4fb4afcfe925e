#!/usr/bin/env bash
# Trains and scores the tables of docs/cycle.md. Runs that are finished in WORK are not repeated.
#
#     benchmarks/cycle.sh AN4 WORK
#
# AN4 holds the Kaldi directories train, dev and test. It needs jq, and espeak-ng for the last rows.
set -euo pipefail
data=$1 work=$2 root=$(dirname "$0")/..
otolith=${OTOLITH:-$root/target/release/otolith}

# By speaker: a quarter stays paired, and of the rest one half gives only its text and the other only its audio.
if [[ ! -d $work/split ]]; then
    "$otolith" data split "$data/train" --dev 0.375 --test 0.375 --output "$work/split"
    cut -d' ' -f2- "$work/split/dev/text" >"$work/text.txt"
    rm "$work/split/test/text"
fi
paired=(--train "$work/split/train") text=(--text "$work/text.txt") audio=(--audio "$work/split/test")

train() {
    "$otolith" train "${@:2}" --valid "$data/dev" --output "$work/$1" --threads 1 --quiet
}

# A model's steps, and its errors on dev and test, each against those of another model.
score() {
    echo -n "$1: $(jq -s 'map(.steps) | add' "$work/$1/metrics.jsonl") steps"
    for set in dev test; do
        "$otolith" transcribe "$data/$set" --model "$work/$1" --threads 1 --quiet --format kaldi >"$work/$1.$set"
        "$otolith" score "$data/$set" "$work/$1.$set" --compare "$work/$2.$set" --json | jq -j --arg set $set '
            def tenths: . * 10 | round / 10;
            "; \($set) \(.error_rate | tenths) \(.confidence_interval | map(tenths)) p=\(.comparison.p_value)"'
    done
    echo
}

train recognizer conformer "${paired[@]}" --epochs 300
train voice cycle-voice "${paired[@]}"
score recognizer recognizer

# The baseline has the cycle recipe's settings, and so the same paired batches in the same steps.
same=(--epochs 60 --set batch.seconds=40 --set augment.masks.frequency_width=7
    --set 'augment.splice={words=0.5,moments=[0.0]}')
start=(--init "$work/recognizer" "${paired[@]}")
cycle() {
    train "$1-$2" cycle "${start[@]}" --synthesizer "$work/voice" --seed "$2" "${@:3}"
    score "$1-$2" "baseline-$2"
}
for seed in 1 2; do
    train "baseline-$seed" conformer "${start[@]}" "${same[@]}" --seed $seed
    score "baseline-$seed" recognizer
    cycle text $seed "${text[@]}"
    cycle audio $seed "${audio[@]}"
    cycle both $seed "${text[@]}" "${audio[@]}"
done

# Piper reads the text aloud, with the paired data and without.
aloud=(cycle --init "$work/recognizer" --synthesizer piper "${text[@]}" --set text.takes=1)
train piper "${aloud[@]}" "${paired[@]}"
train piper-alone "${aloud[@]}"
score piper recognizer
score piper-alone recognizer

# The audio cycle with no REINFORCE.
for seed in 1 2; do
    cycle labels $seed "${audio[@]}" --set audio.reconstruction_weight=0 --set synthesizer.pace=0
done
