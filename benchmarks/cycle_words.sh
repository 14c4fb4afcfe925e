#!/usr/bin/env bash
# Teaches Whisper tiny one reader's rare words from a list, through Piper, for docs/cycle.md.
#
#     benchmarks/cycle_words.sh LIBRISPEECH WORK
#
# LIBRISPEECH holds the Kaldi directories clean and other, and other has `rare_words`. It needs jq and espeak-ng.
set -euo pipefail
data=$(realpath "$1") work=$2 root=$(dirname "$0")/..
otolith=${OTOLITH:-$root/target/release/otolith}

# The utterances of other for which an awk condition holds. Reader 7902 has the last 135.
subset() {
    mkdir -p "$work/$1"
    awk "$2" "$data/other/text" >"$work/$1/text"
    awk -v from="$data/other" "$2"' { print $1, from "/" $2 }' "$data/other/wav.scp" >"$work/$1/wav.scp"
}
subset train 'NR <= 65'
subset dev 'NR > 65 && NR <= 100'
subset test 'NR > 100'

# The sentences are made up, so that they give away nothing of the transcripts but the words.
grep ^7902 "$data/other/rare_words" | cut -s -d' ' -f2- | tr ' ' '\n' | grep . | sort -u | awk '
    BEGIN { split("They spoke of %s again.|Was it %s that you saw?|And then %s, he said.|I know %s well.", forms, "|") }
    { printf forms[NR % 4 + 1] "\n", $1 }' >"$work/text.txt"

tune=(cycle --init whisper-tiny --synthesizer piper --text "$work/text.txt" --valid "$work/dev" --epochs 4 --threads 1)
"$otolith" train "${tune[@]}" --train "$work/train" --set text.ratio=4 --output "$work/tuned"

for model in whisper-tiny "$work/tuned"; do
    for set in "$data/clean" "$work/test"; do
        "$otolith" transcribe "$set" --model "$model" --language en --threads 1 --quiet --format kaldi >"$work/heard"
        echo "$model, $set: WER $("$otolith" score "$set" "$work/heard" --json | jq .error_rate)"
    done
    tr -d '.,!?;:"' <"$work/heard" | tr '[:upper:]' '[:lower:]' | awk '
        NR == FNR { heard[$1] = $0 " "; next }
        $1 in heard { for (i = 2; i <= NF; i++) { all++; missed += !index(heard[$1], " " $i " ") } }
        END { print missed " of " all " rare words are missed" }' - "$data/other/rare_words"
done
