"""The `flowatlas` command. The scripts in `jobs/` call it with their verb."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from flowatlas import commands
from flowatlas.errors import UserError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="flowatlas", description="Maps of movement patterns from raw GPS.")
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        if not hasattr(module, "run"):
            continue
        verb = verbs.add_parser(
            found.name.replace("_", "-"),
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_flags(verb)
        verb.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one verb, and return the exit status: 2 after a mistake by the user."""
    try:
        flags = _parser().parse_args(arguments)
        flags.run(flags)
    except UserError as error:
        print(f"flowatlas: {error}", file=sys.stderr)
        return 2
    return 0
