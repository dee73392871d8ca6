"""DeepWalk, or with --p and --q node2vec:  python deepwalk.py edges.txt --labels labels.txt"""

import argparse
from pathlib import Path

import skip_gram


def main(arguments: list[str] | None = None) -> float | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", type=Path, nargs="+", help="edge lists")
    parser.add_argument("--labels", type=Path, help="lines of a node and its class, to test with")
    parser.add_argument("--p", type=float, default=1)
    parser.add_argument("--q", type=float, default=1)
    skip_gram.add_options(parser)
    options = parser.parse_args(arguments)

    loader = skip_gram.pair_loader(options, edges=options.edges, p=options.p, q=options.q)
    vectors = skip_gram.train(loader, options)
    if not options.labels:
        return None
    classes = dict(line.split() for line in options.labels.read_text().splitlines() if line)
    nodes = [loader.graph.index_of(node_id) for node_id in classes]
    return skip_gram.report_quality(vectors[nodes], list(classes.values()))


if __name__ == "__main__":
    main()
