#!/usr/bin/env bash
# usage: examples_loss_falls_test cpu|cuda, from a build's tests/bin
# The example trainer's loss falls, to well below that of always guessing the click rate.
set -euo pipefail

readonly SKIPPED=77
backend=$1
PATH=$(dirname "$(readlink -f "$0")")/../../bin:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export XDG_CACHE_HOME=$folder/cache

slotfeed-generate criteo "$folder" --megabytes 20
if [[ $backend == cpu ]]; then
    printf '[service]\ndevice = cpu\n' >>"$folder/criteo.ini"
fi
slotfeed-train "$folder/criteo.ini" | tee "$folder/log"
if [[ $backend == cuda ]] && grep -qx 'training on cpu' "$folder/log"; then
    echo "skipped: there is no GPU"
    exit "$SKIPPED"
fi

awk '
    FILENAME !~ /log$/ { rows++; clicks += $1; next }
    $1 == "epoch" {
        if ($3 != rows) fault = "an epoch does not have all " rows " rows"
        if ($NF !~ /^[0-9.]+$/ || (epochs++ && $NF >= loss)) fault = "the loss does not fall"
        loss = $NF
    }
    END {
        rate = clicks / rows
        guessing = -rate * log(rate) - (1 - rate) * log(1 - rate)
        if (epochs < 2 || loss > 0.85 * guessing) fault = "guessing alone has a loss of " guessing
        if (fault) { print "failed: " fault; exit 1 }
    }' "$folder"/criteo.*.txt "$folder/log"
