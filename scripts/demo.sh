# Part of ./dev: the demo.
# shellcheck shell=bash disable=SC2154 # ./dev sets build

clean_up_demo() {
    if [[ ${service_pid:-} ]] && kill "$service_pid" 2>/dev/null; then
        wait "$service_pid" || true
    fi
    rm -rf "$socket_folder"
}

wait_for_socket() {
    local tries
    for ((tries = 0; tries < 1200; tries++)); do
        # The kernel lists a listening socket with this flag.
        grep -q " 00010000 .* $1\$" /proc/net/unix && return 0
        kill -0 "$service_pid" 2>/dev/null || break
        sleep 0.05
    done
    die "the service did not start"
}

command_demo() {
    command_build
    # A socket's path holds about 100 bytes, which the build folder's may exceed.
    socket_folder=$(mktemp -d)
    trap clean_up_demo EXIT
    local socket=$socket_folder/slotfeed.sock data=$build/demo
    local -x XDG_CACHE_HOME=$data/cache

    say "Generating a click log in $data"
    "$build/bin/slotfeed-generate" criteo "$data" --megabytes 100 --socket "$socket"

    say "slotfeed serve $data/criteo.ini"
    "$build/bin/slotfeed" serve "$data/criteo.ini" &
    service_pid=$!
    wait_for_socket "$socket"

    say "slotfeed-train $socket"
    "$build/bin/slotfeed-train" "$socket"

    say "Stopping the service"
    kill "$service_pid"
    wait "$service_pid"
    service_pid=
    say "The trainer is consumer/examples/train.c. To see a batch:"
    echo "    $build/bin/slotfeed dump $data/criteo.ini --batches 1 | cut -c -400"
}
