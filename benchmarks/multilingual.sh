#!/usr/bin/env bash
# Trains and scores the tables of docs/multilingual.md. Runs that are finished in WORK are not repeated.
#
#     benchmarks/multilingual.sh ASTERISK WORK [TABLE...]
#
# ASTERISK holds the Kaldi directories train, dev and test. The tables are separate, variants, switching,
# wrong_language, overlap and translation. SET=dev scores the development set in place of the test set,
# and VARIANTS chooses rows of the second table. It needs jq and GNU time.
set -euo pipefail
data=$(realpath "$1") work=$2 root=$(dirname "$0")/.. set=${SET:-test}
otolith=${OTOLITH:-$root/target/release/otolith}
languages=(en es fr it ru)
read -ra variants <<< "${VARIANTS:-joint token multitask conditioned-encoder conditioned-decoder conditioned}"
mkdir -p "$work"

# LANGUAGE: writes WORK/LANGUAGE/{train,dev,test}.
subset() {
    for split in train dev test; do
        mkdir -p "$work/$1/$split"
        for table in "$data/$split"/{wav.scp,text*,utt2*}; do
            awk -v code="$1" 'NR == FNR { language[$1] = $2; next } language[$1] == code' \
                "$data/$split/utt2lang" "$table" | sed "s| \.\./| $data/|" > "$work/$1/$split/${table##*/}"
        done
    done
}

# NAME DATA RECIPE [OPTION...]
train() {
    [ -e "$work/$1.seconds" ] && return
    /usr/bin/time -f %U -o "$work/$1.partial" "$otolith" train "${@:3}" --train "$2/train" --valid "$2/dev" \
        --output "$work/$1" --set data.normalize=basic --threads 1 2> "$work/$1.log"
    mv "$work/$1.partial" "$work/$1.seconds"
    echo "$1 trained in $(cat "$work/$1.seconds") core-seconds"
}

# NAME DATA MODEL [OPTION...]
transcribe() {
    [ -e "$work/$1.$set.json" ] ||
        "$otolith" transcribe "$2/$set" --model "${@:3}" --threads 1 --quiet --output "$work/$1.$set.json"
}

# NAME DATA
score() {
    for unit in char word; do
        echo "== $1, $set, by $unit"
        "$otolith" score "$2/$set" "$work/$1.$set.json" --normalize basic --unit "$unit"
    done
}

# NAME: puts the transcripts of the five languages together.
gather() {
    for language in "${languages[@]}"; do cat "$work/$1-$language.$set.json"; done > "$work/$1.$set.json"
}

variant() {
    train "$1" "$data" multilingual --set languages.variant="$1"
}

# COMMAND FROM TO [OPTION...]: makes each split of TO from that of FROM.
derive() {
    for split in train dev test; do
        [ -e "$3/$split" ] || "$otolith" data "$1" "$2/$split" --output "$3/$split" "${@:4}" --threads 1
    done
}

separate() {
    for language in "${languages[@]}"; do
        train "separate-$language" "$work/$language" multilingual --set languages.variant=joint
        transcribe "separate-$language" "$work/$language" "$work/separate-$language"
    done
    gather separate
    score separate "$data"
}

variants() {
    for name in "${variants[@]}"; do
        variant "$name"
        if [[ $name == conditioned* ]]; then
            for language in "${languages[@]}"; do
                transcribe "$name-$language" "$work/$language" "$work/$name" --language "$language"
            done
            gather "$name"
        else
            transcribe "$name" "$data" "$work/$name"
        fi
        score "$name" "$data"
    done
}

switching() {
    derive concat "$data" "$work/joined"
    variant token
    train switching "$work/joined" multilingual
    for name in token switching; do
        transcribe "$name" "$data" "$work/$name"
        transcribe "$name-joined" "$work/joined" "$work/$name"
        score "$name" "$data"
        score "$name-joined" "$work/joined"
    done
}

wrong_language() {
    for name in conditioned-encoder conditioned-decoder conditioned; do
        variant "$name"
        for pair in "ru ru" "ru en" "en en" "en ru"; do
            read -r spoken told <<< "$pair"
            transcribe "$name-$spoken-as-$told" "$work/$spoken" "$work/$name" --language "$told"
            jq -rs --arg row "$name, $spoken as $told" '
                def count(script): [.[].text | scan("\\p{" + script + "}")] | length;
                "\($row): \(count("Latin")) Latin and \(count("Cyrillic")) Cyrillic letters"' \
                "$work/$name-$spoken-as-$told.$set.json"
        done
    done
}

overlap() {
    derive concat "$data" "$work/joined"
    derive concat "$data" "$work/pairs" --parts 1:2 --max-seconds 10
    derive mix "$work/pairs" "$work/mixed"
    train switching "$work/joined" multilingual
    train two-talkers "$work/pairs" multispeaker --init "$work/switching" --epochs 20 \
        --set staging.rooms=0 --set 'augment.speeds=[0.9, 1, 1.1]'
    for name in switching two-talkers; do
        transcribe "$name-mixed" "$work/mixed" "$work/$name"
        score "$name-mixed" "$work/mixed"
    done
}

translation() {
    local english=(translation --set translation.language=en)
    variant token
    train translation-scratch "$work/es" "${english[@]}"
    train translation-es "$work/es" "${english[@]}" --init "$work/token"
    train translation-all "$data" "${english[@]}" --init "$work/token" --epochs 15
    for model in "$work"/translation-{scratch,es,all} whisper-{tiny,base,small}; do
        transcribe "${model##*/}-english" "$work/es" "$model" --language es --translate
        echo "== ${model##*/}, $set"
        for normalizer in basic english; do
            "$otolith" score "$work/es/$set" "$work/${model##*/}-english.$set.json" --translation en \
                --normalize "$normalizer"
        done
    done
}

for language in "${languages[@]}"; do subset "$language"; done
tables=("${@:3}")
[ $# -gt 2 ] || tables=(separate variants switching wrong_language overlap translation)
for table in "${tables[@]}"; do "$table"; done
