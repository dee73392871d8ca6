#!/usr/bin/env bash
# The entry point of a bundle made by ./dev bundle.
set -euo pipefail

readonly SKIPPED=77 TIMED_OUT=124 SANITIZER_FOUND_ERRORS=99
readonly CLEAN_SUMMARY='SUMMARY: 0 (errors|hazards)'
bundle=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PATH=$bundle/bin:$PATH:/usr/local/cuda/bin
most_jobs=${SLOTFEED_TEST_JOBS:-$((($(nproc) + 1) / 2))}
timeout_seconds=${SLOTFEED_TEST_TIMEOUT:-120}

usage() {
    cat >&2 <<'END'
usage: run test [FILTER]      the tests whose "program backend" matches a regular expression
       run pytest [OPTION...] the Python tests, with this machine's python3; such as -m cuda
       run sanitize [FILTER]  the GPU tests under compute-sanitizer; "tool program backend"
       run sanitize-producer TOOL [TEST]
                              a test (default: the property test), with its producers under
                              one of compute-sanitizer's tools
       run soak [FILTER]      the long form of the trials, one at a time, with their figures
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
        # cmocka prints two lines for each case that passes.
        sed -E '/^\[ RUN +\]/ { N; /\n\[ +OK \]/d }' "$log" | tail -n 40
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
sanitize_producer() {
    local tool=$1 program=${2:-producer_property_test} reports status=0
    reports=$(mktemp -d)
    SLOTFEED_TEST_WRAPPER="compute-sanitizer --tool $tool --log-file $reports/%p" \
        SLOTFEED_TEST_ROUNDS=${SLOTFEED_TEST_ROUNDS:-4} "$bundle/tests/bin/$program" cuda ||
        status=$?
    if ((status == 0)) && ! grep -rqE "$CLEAN_SUMMARY" "$reports"; then
        echo "no producer ended cleanly under the sanitizer"
        status=1
    fi
    if grep -rhEv -m 30 "COMPUTE-SANITIZER\$|$CLEAN_SUMMARY|^\$" "$reports"; then
        status=$SANITIZER_FOUND_ERRORS
    fi
    rm -rf "$reports"
    return "$status"
}

start_sanitizers() {
    local program backend tool
    start "memcheck producer cuda" "$bundle/run" sanitize-producer memcheck
    while read -r program backend; do
        [[ $program == kernels_* && $backend == cuda ]] || continue
        for tool in memcheck racecheck initcheck synccheck; do
            start "$tool $program cuda" compute-sanitizer --tool "$tool" --print-limit 3 \
                --error-exitcode "$SANITIZER_FOUND_ERRORS" "$bundle/tests/bin/$program" cuda
        done
    done <"$bundle/tests/list.txt"
}

soak() {
    local program backend status=0
    while read -r program backend; do
        [[ $program == trials_* && "$program $backend" =~ $1 ]] || continue
        echo "--- $program $backend"
        SLOTFEED_TEST_SOAK=1 "$bundle/tests/bin/$program" "$backend" </dev/null ||
            (($? == SKIPPED)) || status=1
    done <"$bundle/tests/list.txt"
    return "$status"
}

case ${1:-} in
test) run_suite start_tests "${2:-}" ;;
pytest) exec "$bundle/scripts/run_pytest.sh" python3 "$bundle" "${@:2}" ;;
sanitize)
    if ! command -v compute-sanitizer >/dev/null; then
        echo "run: there is no compute-sanitizer; it comes with the CUDA Toolkit" >&2
        exit 1
    fi
    run_suite start_sanitizers "${2:-}"
    ;;
sanitize-producer) sanitize_producer "${2:-memcheck}" "${3:-}" ;;
soak) soak "${2:-.}" ;;
bench) exec python3 -B "$bundle/tests/bench/run.py" --build "$bundle" "${@:2}" ;;
*) usage ;;
esac
