"""The ``camoloop`` command: its arguments, and errors as one line."""

import argparse
import io
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import CamoloopError

_SCENARIO_COMMANDS = {
    "run": "run every stage that a scenario has",
    "defend": "harden a detector or put a purifier before it, attack it afresh, and compare",
    "attack": "optimise a texture, and score it on unseen views",
    "evaluate": "score detectors and textures on unseen views or labelled photos, beside the controls",
    "drive": "drive towards the actor in each texture, clean and in noise",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 0 if it finished, 1 for bad input, 130 if interrupted."""
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse leaves over the overrides that follow -m.
    if rest and (arguments.command not in _SCENARIO_COMMANDS or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}; settings are written key=value")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe's encoding may lack a letter of a file's name.
    from . import commands  # After parsing, so that --help is quick.

    try:
        if arguments.command == "list":
            return commands.list_scenarios()
        if arguments.command == "doctor":
            return commands.doctor()
        if arguments.command == "convert":
            return commands.convert(arguments.checkpoint, arguments.safetensors)
        stage = None if arguments.command == "run" else arguments.command
        return commands.run(arguments.scenario, [*arguments.overrides, *rest], stage, arguments.multirun)
    except (CamoloopError, OSError) as error:
        print("camoloop: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt as interruption:
        print("camoloop: interrupted", *interruption.args, sep="; ", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="camoloop",
        description="Test whether a painted car or a printed shirt fools your detector into a crash.",
        epilog="Start with: camoloop run demo",
    )
    parser.add_argument("--version", action="version", version=f"camoloop {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _SCENARIO_COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument(
            "scenario", metavar="SCENARIO", help="a YAML file, or a name from 'camoloop list'"
        )
        command.add_argument(
            "overrides", nargs="*", default=[], metavar="key=value", help="such as attack.target=kite"
        )
        command.add_argument("-m", "--multirun", action="store_true", help="sweep values, as in seed=1,2,3")
    commands.add_parser("list", help="show the shipped scenarios")
    commands.add_parser("doctor", help="show what is installed, and check that it works")
    convert = commands.add_parser("convert", help="save a checkpoint's tensors as safetensors")
    convert.add_argument("checkpoint")
    convert.add_argument("safetensors")
    return parser
