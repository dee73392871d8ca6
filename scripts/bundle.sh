# Part of ./dev: a folder of tests and benchmarks that needs nothing installed where it runs.
# shellcheck shell=bash disable=SC2154 # ./dev sets root and build

# Libraries that every Linux system has, or that must match its kernel's driver.
readonly SYSTEM_LIBRARIES='^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda)\.so)'

# The compiled programs and libraries under a folder, one a line.
binaries_in() {
    local file magic
    find "$1" -type f | while IFS= read -r file; do
        if LC_ALL=C read -r -n 4 magic <"$file" && [[ $magic == $'\177ELF' ]]; then
            printf '%s\n' "$file"
        fi
    done
}

copy_needed_libraries() {
    local bundle=$1 name path
    binaries_in "$bundle" | xargs -d '\n' ldd | awk '$2 == "=>" { print $1, $3 }' | sort -u |
        while read -r name path; do
            if [[ ! $name =~ $SYSTEM_LIBRARIES && $path != "$bundle"/* ]]; then
                cp --dereference "$path" "$bundle/lib/$name"
            fi
        done
}

command_bundle() {
    build_everything
    local bundle program
    bundle=$(readlink -m "${SLOTFEED_BUNDLE_DIR:-$root/build/bundle}")
    if [[ -e $bundle && ! -d $bundle/tests/bin && $(ls -A "$bundle") ]]; then
        die "$bundle is not a bundle, so it will not be replaced"
    fi
    rm -rf "$bundle"
    mkdir -p "$bundle/tests/bin"

    # Programs find each other and libslotfeed by relative paths, so the build's layout is kept.
    cp -a "$build"/{bin,lib,bench,python} "$bundle"
    cp "$build/tests/list.txt" "$bundle/tests"
    while read -r program _; do
        cp "$build/tests/bin/$program" "$bundle/tests/bin"
    done <"$build/tests/list.txt"
    # So is the source's, by which the Python tests find the examples.
    (cd "$root" && cp --parents -t "$bundle" pyproject.toml scripts/run_pytest.sh \
        consumer/examples/*.py && find tests -name '*.py' -exec cp --parents -t "$bundle" {} +)
    cp "$root/scripts/run_bundle.sh" "$bundle/run"

    copy_needed_libraries "$bundle"
    binaries_in "$bundle" | xargs -d '\n' strip --strip-unneeded
    say "$bundle is $(du -sm "$bundle" | cut -f 1) MiB. Copy it anywhere and start its ./run"
}
