# Part of ./dev: installing what is missing, and configuring a build folder.
# shellcheck shell=bash disable=SC2154,SC2034 # ./dev sets root and build, and uses test_python

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf 'dev: %s\n' "$*" >&2
    exit 1
}

# Each argument is a Debian package, or PACKAGE:COMMAND if that command from anywhere will do.
install_packages() {
    local wanted package missing=() as_root=()
    for wanted; do
        package=${wanted%%:*}
        [[ $wanted == *:* ]] && command -v "${wanted#*:}" >/dev/null && continue
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed'* ]] && continue
        missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ! command -v apt-get >/dev/null; then
        say "There is no apt-get. If the next step fails, install the likes of: ${missing[*]}"
        return 0
    fi
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "run this as root first: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing with apt-get: ${missing[*]}"
    # One unreachable source fails the update, though our packages may come from the others.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# usage: install_python_tools NAME [REMARK]
# Leaves the packages of scripts/requirements-NAME*.txt in $build/venv-NAME.
install_python_tools() {
    local venv=$build/venv-$1 lists=$root/scripts/requirements-$1 wanted
    local pip=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile)
    wanted=$(cat "$lists"*.txt)
    [[ -f $venv/installed.txt && $wanted == "$(<"$venv/installed.txt")" ]] && return 0
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv ca-certificates
    say "Installing into $venv${2:+ ($2)}: $(grep -o '^[^#;]*' <<<"$wanted" | xargs)"
    python3 -m venv --clear "$venv"
    "${pip[@]}" -r "$lists.txt"
    [[ ! -f $lists-alone.txt ]] || "${pip[@]}" --no-deps -r "$lists-alone.txt"
    echo "$wanted" >"$venv/installed.txt"
}

# For the Python package's extension, which is left out of a build without them.
install_python_headers() {
    local folder
    install_packages python3:python3
    folder=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [[ -f $folder/Python.h ]] || install_packages python3-dev
}

# Sets test_python to an interpreter that has pytest, the frameworks and the peers.
install_frameworks() {
    test_python=${SLOTFEED_TEST_PYTHON:-$build/venv-test/bin/python}
    [[ ${SLOTFEED_TEST_PYTHON:-} ]] ||
        install_python_tools test "about 7 GB; SLOTFEED_TEST_PYTHON names a Python to use instead"
}

# The Parquet module is built on the libraries in Arrow's wheel. All else builds without them.
install_arrow() {
    install_packages python3:python3
    # Called directly before ||, a function would carry on after a failed command.
    install_python_tools arrow "about 160 MB, to read Parquet" &
    wait $! || say "Going on without Parquet"
}

# usage: configure FOLDER [CMAKE_OPTION...]
configure() {
    install_packages gcc:cc g++:c++ libc6-dev cmake:cmake ninja-build:ninja liburing-dev \
        libiniparser-dev libjansson-dev librandom123-dev libxxhash-dev libzstd-dev libisal-dev \
        libevent-dev libsystemd-dev libcmocka-dev zlib1g-dev
    install_arrow
    local architectures=-UCMAKE_CUDA_ARCHITECTURES
    if [[ ${SLOTFEED_CUDA_ARCHITECTURES:-} ]]; then
        architectures=-DCMAKE_CUDA_ARCHITECTURES=$SLOTFEED_CUDA_ARCHITECTURES
    fi
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$1" --log-level=NOTICE --no-warn-unused-cli \
        -DSLOTFEED_ARROW_PYTHON="$build/venv-arrow/bin/python" \
        "$architectures" -DSLOTFEED_WERROR="${SLOTFEED_WERROR:-OFF}" "${@:2}" >/dev/null
}

configure_with_python() {
    install_python_headers
    configure "$build" -DSLOTFEED_PYTHON=ON
}
