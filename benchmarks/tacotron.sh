#!/usr/bin/env bash
# Trains and scores the voices of docs/synthesis.md. Runs that are finished in WORK are not repeated.
#
#     benchmarks/tacotron.sh ARCTIC LEXICON WORK
#
# ARCTIC holds the Kaldi directories train, dev and test. The script needs jq, and
# `cargo build --release --workspace --bins --example resynthesize`.
set -euo pipefail
data=$1 lexicon=$2 work=$3 built=${BUILT:-$(dirname "$0")/../target/release}
otolith=$built/otolith

hear() {
    "$otolith" transcribe "$2" --model parakeet --quiet --format json --output "$work/$1.json"
    jq -r '"\(.id) \(.text)"' "$work/$1.json" >"$work/$1.txt"
    echo "$1 $("$otolith" score "$data/test" "$work/$1.txt" --normalize english --json | jq -c '{error_rate, confidence_interval}')"
    # A sentence that ran on, or was cut short, would be far from the length of its recording.
    jq -cn --slurpfile own "$work/$1.json" --slurpfile true "$work/recorded.json" \
        'INDEX($true[]; .id) as $true | $own | map(.duration / $true[.id].duration) | {shortest: min, longest: max}'
}

mkdir -p "$work"
hear recorded "$data/test"
for voice in letters phones; do
    options=(--train "$data/train" --valid "$data/dev" --output "$work/$voice" --threads 1)
    [ "$voice" = letters ] || options+=(--lexicon "$lexicon")
    "$otolith" train tacotron2 "${options[@]}" --quiet
    [ -d "$work/$voice-spoken" ] || "$otolith" speak --data "$data/test" --model "$work/$voice" -o "$work/$voice-spoken" --quiet
    hear "$voice" "$work/$voice-spoken"
done
"$built/examples/resynthesize" "$work/letters" "$data/test" "$work/vocoded"
hear vocoded "$work/vocoded"
