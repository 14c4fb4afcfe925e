#!/usr/bin/env bash
# Trains and scores the AN4 table of docs/hmm.md. Runs that are finished in WORK are not repeated.
#
#     benchmarks/hmm.sh AN4 WORK [CONFORMER]
#
# AN4 holds the Kaldi directories train, dev and test, with CMU's an4.dic and an4.lm. CONFORMER is the model of
# that name from an4.sh, which is otherwise trained here. SETS names the sets to score, as in SETS=dev.
set -euo pipefail
data=$1 work=$2 conformer=${3:-$2/conformer} root=$(dirname "$0")/..
otolith=${OTOLITH:-$root/target/release/otolith} sets=${SETS:-dev test}

train() {
    "$otolith" train "${@:2}" --train "$data/train" --valid "$data/dev" --output "$work/$1" --threads 1 --quiet
}

score() {
    for set in $sets; do
        "$otolith" transcribe "$data/$set" --model "${@:2}" --threads 1 --quiet --format kaldi --output "$work/$1.$set"
        echo "$1 $set $("$otolith" score "$data/$set" "$work/$1.$set" | grep '^WER')"
    done
}

compare() {
    for set in $sets; do
        echo "$1 $2 $set $("$otolith" score "$data/$set" "$work/$1.$set" --compare "$work/$2.$set" | grep '^Second')"
    done
}

gmm=(gmm-hmm --lexicon "$data/an4.dic")
train monophones "${gmm[@]}" --set triphones.passes=0 --set lda.passes=0
train triphones "${gmm[@]}" --set lda.passes=0
train lda "${gmm[@]}"
train dnn dnn-hmm --init "$work/lda"
train tdnn tdnn-hmm --init "$work/lda"
[[ $# -gt 2 ]] || train conformer conformer --max-minutes 10

# Each has its own 3-gram of the training transcripts. CMU's model makes all words alike, and is what Kaldi uses.
for model in monophones triphones lda dnn tdnn; do
    score "$model" "$work/$model"
    read -ra weights < <("$otolith" lm tune "$data/dev" --model "$work/$model" --lm "$data/an4.lm" \
        --lm-weight 1 --threads 1 --quiet)
    score "$model-flat" "$work/$model" --lm "$data/an4.lm" "${weights[@]}"
done
score conformer "$conformer"

compare monophones triphones
compare triphones lda
compare lda dnn
compare lda tdnn
compare dnn tdnn
compare tdnn conformer
