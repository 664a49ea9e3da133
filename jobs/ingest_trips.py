"""spark-submit entry point of `flowatlas ingest`."""

import sys

from flowatlas.cli import main

if __name__ == "__main__":
    sys.exit(main(["ingest", *sys.argv[1:]]))
