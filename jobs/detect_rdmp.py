"""spark-submit entry point of `flowatlas detect`."""

import sys

from flowatlas.cli import main

if __name__ == "__main__":
    sys.exit(main(["detect", *sys.argv[1:]]))
