# Part of ./dev: libFuzzer on the parsers.
# shellcheck shell=bash disable=SC2154 # ./dev sets root and build

# Each takes about 20 seconds.
declare -A fuzz_runs=([config]=80000 [records]=60000)

# usage: run_fuzzer FOLDER TARGET
run_fuzzer() {
    local work=$1/work-$2
    say "Fuzzing $2; an input that fails is left in $work"
    # What earlier runs found would make this one differ.
    rm -rf "$work/corpus"
    mkdir -p "$work/corpus"
    cd "$work" || exit
    run_sanitized "$1/bin/$2_fuzzer" -seed="${SLOTFEED_FUZZ_SEED:-1}" -max_len=4096 -timeout=30 \
        -runs="${SLOTFEED_FUZZ_RUNS:-${fuzz_runs[$2]}}" -verbosity=0 -print_funcs=0 -print_final_stats=1 \
        -close_fd_mask=2 corpus "$root/tests/fuzz/$2" 2>&1 | sed '/ # Uses: /d; /^######/d'
}

command_fuzz() {
    local folder=$build/fuzz target
    (($#)) || set -- config records
    for target; do
        [[ ${fuzz_runs[$target]:-} ]] ||
            die "there is no fuzz target called $target; there are config and records"
    done
    install_packages clang:clang libclang-rt-dev
    configure "$folder" -DCMAKE_C_COMPILER=clang -DSLOTFEED_CUDA=OFF -DSLOTFEED_PYTHON=OFF \
        -DSLOTFEED_SANITIZE=fuzzer-no-link,address,undefined -DCMAKE_BUILD_TYPE=Debug \
        -DCMAKE_C_FLAGS=-O1
    cmake --build "$folder" --target "${@/%/_fuzzer}"
    for target; do
        run_fuzzer "$folder" "$target"
    done
}
