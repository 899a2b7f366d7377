"""Starts the wheel's `tilewright` program. It lies outside the package so that it need not import torch."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent.parent / "tilewright" / "bin" / "tilewright"
    os.execv(program, [str(program), *sys.argv[1:]])
