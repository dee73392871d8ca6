"""The DeepWalk example, as it comes:  launch.py deepwalk_quality cpu|cuda WIKI_FOLDER"""

import sys
from contextlib import redirect_stdout

from harness import Answer


def measure(device: str, folder: str) -> Answer:
    import deepwalk

    files = [f"{folder}/Wiki_edgelist.txt", "--labels", f"{folder}/wiki_labels.txt"]
    with redirect_stdout(sys.stderr):
        return {"micro_f1": deepwalk.main([*files, "--device", device])}
