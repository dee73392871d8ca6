"""metapath2vec++, whose negatives have the context's type:

python metapath2vec.py p2a:pa.txt p2s:ps.txt --meta-path p2a-a2p p2s-s2p --labels p:labels.npy
"""

import argparse

import numpy as np

import skip_gram


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", nargs="+", metavar="TYPE:FILE", help="their reverses are added")
    parser.add_argument("--meta-path", nargs="+", required=True)
    parser.add_argument("--labels", metavar="TYPE:FILE.npy", help="row i is the class of id i")
    skip_gram.add_options(parser)
    options = parser.parse_args()

    loader = skip_gram.pair_loader(options, edges=options.edges, meta_path=options.meta_path)
    vectors = skip_gram.train(loader, options)
    if options.labels:
        node_type, _, path = options.labels.partition(":")
        classes = np.load(path)
        nodes = [loader.graph.index_of(node_id, node_type) for node_id in range(len(classes))]
        skip_gram.report_quality(vectors[nodes], [str(own) for own in classes])


if __name__ == "__main__":
    main()
