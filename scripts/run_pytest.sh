#!/usr/bin/env bash
# usage: run_pytest.sh PYTHON BUILD [OPTION...]
# Runs the Python tests of a checkout or a bundle against the package in BUILD.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/.."
export PYTHONPATH=$2/python${PYTHONPATH:+:$PYTHONPATH}
# Without bytecode, each process that a test starts spends seconds on compiling PyTorch.
if [[ ${PYTHONDONTWRITEBYTECODE-} ]]; then
    unset PYTHONDONTWRITEBYTECODE
    export PYTHONPYCACHEPREFIX=$2/bytecode
fi
exec "$1" -m pytest -q -ra -p no:cacheprovider -o testpaths=tests -o "markers=cuda: needs a GPU" \
    "${@:3}"
