#!/usr/bin/env bash
# usage: run_pytest.sh PYTHON BUILD [OPTION...]
# Runs the Python tests of a checkout or a bundle against the package in BUILD.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/.."
export PYTHONPATH=$2/python${PYTHONPATH:+:$PYTHONPATH}
exec "$1" -m pytest -q -ra -p no:cacheprovider -o testpaths=tests -o "markers=cuda: needs a GPU" \
    "${@:3}"
