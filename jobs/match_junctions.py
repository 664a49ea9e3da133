"""spark-submit entry point of `flowatlas match`."""

import sys

from flowatlas.cli import main

if __name__ == "__main__":
    sys.exit(main(["match", *sys.argv[1:]]))
