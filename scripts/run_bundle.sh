#!/usr/bin/env bash
# The entry point of a bundle made by ./dev bundle.
set -euo pipefail

readonly SKIPPED=77 TIMED_OUT=124 SANITIZER_FOUND_ERRORS=99
bundle=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PATH=$bundle/bin:$PATH:/usr/local/cuda/bin
most_jobs=${SLOTFEED_TEST_JOBS:-$((($(nproc) + 1) / 2))}
timeout_seconds=${SLOTFEED_TEST_TIMEOUT:-120}

usage() {
    cat >&2 <<'END'
usage: run test [FILTER]      the tests whose "program backend" matches a regular expression
       run sanitize [FILTER]  the GPU tests under compute-sanitizer; "tool program backend"
       run bench [CASE...]    the benchmarks; see run bench --help

Environment:
  SLOTFEED_TEST_DATA     the folder of sample data; tests that need it are skipped without it
  SLOTFEED_TEST_JOBS     tests at a time (default: half the cores)
  SLOTFEED_TEST_TIMEOUT  seconds for each test (default: 120)
END
    exit 2
}

# usage: run_one NAME LOG COMMAND...
run_one() {
    local name=$1 log=$2 start=${EPOCHREALTIME//[.,]/} status=0 verdict=failed detail=
    timeout --kill-after=5 "$timeout_seconds" "${@:3}" >"$log" 2>&1 </dev/null || status=$?
    case $status in
    0) verdict=passed ;;
    "$SKIPPED") verdict=skipped ;;
    "$TIMED_OUT") detail=" (timed out)" ;;
    *) detail=" (status $status)" ;;
    esac
    local tenths=$(((${EPOCHREALTIME//[.,]/} - start) / 100000))
    printf '%-7s %4d.%d s  %s\n' "$verdict" $((tenths / 10)) $((tenths % 10)) "$name$detail"
    mv "$log" "$logs/$verdict/$name"
}

# usage: start NAME COMMAND...
start() {
    [[ $1 =~ $filter ]] || return 0
    while (($(jobs -pr | wc -l) >= most_jobs)); do
        wait -n || true
    done
    run_one "$1" "$logs/$1" "${@:2}" &
}

count() {
    find "$logs/$1" -type f | wc -l
}

# usage: run_suite FUNCTION [FILTER], where FUNCTION calls start for each test
run_suite() {
    filter=${2:-.}
    logs=$(mktemp -d)
    trap 'rm -rf "$logs"' EXIT
    mkdir "$logs"/{passed,failed,skipped}
    "$1"
    wait

    local log
    for log in "$logs"/failed/*; do
        [[ -f $log ]] || continue
        printf '\n--- %s\n' "${log##*/}"
        awk '/^\[ +OK \]/ { held = ""; next } /^\[ RUN +\]/ { printf "%s", held; held = $0 "\n"; next }
             { printf "%s%s\n", held, $0; held = "" } END { printf "%s", held }' "$log" | tail -n 40
    done
    echo "$(count passed) passed, $(count failed) failed, $(count skipped) skipped"
    (($(count failed) == 0 && $(count passed) + $(count skipped) > 0))
}

start_tests() {
    local program backend
    while read -r program backend; do
        start "$program${backend:+ $backend}" "$bundle/tests/bin/$program" ${backend:+"$backend"}
    done <"$bundle/tests/list.txt"
}

# A test need not look at its producer's exit status, so the sanitizer's own reports decide.
check_producer() {
    local reports status=0
    reports=$(mktemp -d)
    SLOTFEED_TEST_WRAPPER="compute-sanitizer --tool memcheck --log-file $reports/%p" \
        SLOTFEED_TEST_ROUNDS=${SLOTFEED_TEST_ROUNDS:-4} "$1" cuda || status=$?
    if ((status == 0)) && ! grep -rq 'ERROR SUMMARY: 0 errors' "$reports"; then
        echo "no producer ended cleanly under the sanitizer"
        status=1
    fi
    if grep -rhEv 'COMPUTE-SANITIZER$|ERROR SUMMARY: 0 errors|^$' "$reports" | head -n 30 | grep .; then
        status=$SANITIZER_FOUND_ERRORS
    fi
    rm -rf "$reports"
    return "$status"
}

start_sanitizers() {
    local program backend tool
    while read -r program backend; do
        case "$program $backend" in
        kernels_*" cuda")
            for tool in memcheck racecheck initcheck synccheck; do
                start "$tool $program cuda" compute-sanitizer --tool "$tool" --print-limit 3 \
                    --error-exitcode "$SANITIZER_FOUND_ERRORS" "$bundle/tests/bin/$program" cuda
            done
            ;;
        *property*" cuda")
            start "memcheck producer of $program cuda" "$bundle/run" check-producer \
                "$bundle/tests/bin/$program"
            ;;
        esac
    done <"$bundle/tests/list.txt"
}

case ${1:-} in
test) run_suite start_tests "${2:-}" ;;
sanitize)
    if ! command -v compute-sanitizer >/dev/null; then
        echo "run: there is no compute-sanitizer; it comes with the CUDA Toolkit" >&2
        exit 1
    fi
    run_suite start_sanitizers "${2:-}"
    ;;
check-producer) check_producer "$2" ;;
bench) exec python3 -B "$bundle/bench/run.py" --build "$bundle" "${@:2}" ;;
*) usage ;;
esac
