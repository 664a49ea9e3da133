"""spark-submit entry point of `flowatlas train-trnet`."""

import sys

from flowatlas.cli import main

if __name__ == "__main__":
    sys.exit(main(["train-trnet", *sys.argv[1:]]))
