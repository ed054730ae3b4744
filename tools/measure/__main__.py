import sys
from pathlib import Path

if __name__ == "__main__":
    # In place of this folder: the one that holds the package, and the checkout around that.
    sys.path[:1] = map(str, Path(__file__).resolve().parents[1:3])
    from measure.cli import cli

    cli(prog_name="python tools/measure")
