# Part of ./dev: formatters and linters. Each lint_ function runs in the repository's root.
# shellcheck shell=bash disable=SC2154 # ./dev sets root and build

# The project's files that match any of these git patterns, each ended by a zero byte.
project_files() {
    git ls-files -z --cached --others --exclude-standard -- "$@" |
        while IFS= read -r -d '' file; do
            [[ ! -f $file ]] || printf '%s\0' "$file"
        done
}

lint_clang-format() {
    install_packages clang-format:clang-format
    project_files '*.c' '*.h' '*.cc' '*.hh' '*.cu' '*.cuh' |
        xargs -0 clang-format --dry-run --Werror
}

lint_clang-tidy() {
    install_packages clang-tidy:clang-tidy
    configure_with_python
    project_files '*.c' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" 2>&1 |
        sed '/ warnings\? generated\.$/d'
}

lint_shellcheck() {
    install_packages shellcheck:shellcheck
    project_files dev .ci/run '*.sh' | xargs -0 shellcheck --external-sources
}

lint_ruff() {
    install_python_tools lint
    project_files '*.py' '*.pyi' | xargs -0 -r "$build/venv-lint/bin/ruff" check --no-cache
    project_files '*.py' '*.pyi' | xargs -0 -r "$build/venv-lint/bin/ruff" format --no-cache --diff
}

lint_mypy() {
    install_python_tools lint
    project_files '*.py' '*.pyi' ':!tests/' |
        xargs -0 -r "$build/venv-lint/bin/mypy" --cache-dir "$build/mypy"
}

command_lint() {
    local tool failed=()
    (($#)) || set -- clang-format shellcheck ruff mypy clang-tidy
    install_packages git:git
    cd "$root" || exit
    for tool; do
        declare -F "lint_$tool" >/dev/null || die "there is no linter called $tool"
        say "$tool"
        # Called directly before ||, a function would carry on after a failed command.
        "lint_$tool" &
        wait $! || failed+=("$tool")
    done
    ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}
