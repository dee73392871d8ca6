"""Prints the answer of a module's measure() as JSON:  launch.py MODULE [ARGUMENT...]

Each measurement in Python has a process of its own, and is not run if it lacks a library.
"""

import importlib
import json
import sys

from harness import SKIPPED_STATUS

if __name__ == "__main__":
    try:
        print(json.dumps(importlib.import_module(sys.argv[1]).measure(*sys.argv[2:])))
    except ModuleNotFoundError as error:
        print(f"no {error.name}", file=sys.stderr)
        sys.exit(SKIPPED_STATUS)
