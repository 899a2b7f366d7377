"""Runs clang-tidy on the files of build/ that have not passed in their present form.

A pass is remembered under the hash of the file, the project's headers that it includes and the configuration.
By default no file is started after ten minutes; the newest changes go first.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright-tools" / "clang-tidy"
TIME_LIMIT_SECONDS = 600


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source() -> dict[Path, list[Path]]:
    """For each compiled source file, the project's files that the compiler read for it."""
    database = json.loads((BUILD / "compile_commands.json").read_text())
    sources = {Path(entry["file"]) for entry in database}
    inputs = {}
    for record in output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        read = [Path(os.path.normpath(BUILD / line.strip())) for line in record.strip().splitlines()[1:]]
        for source in sources.intersection(read):
            if source.suffix == ".cpp" and not source.is_relative_to(BUILD):
                inputs[source] = sorted(path for path in read if path.is_relative_to(ROOT) and path.is_file())
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="take as long as it takes")
    parser.add_argument("paths", nargs="*", type=Path, help="only these files or folders")
    arguments = parser.parse_args()

    inputs = inputs_by_source()
    files = [file for file in inputs if any(file.is_relative_to(path.resolve()) for path in arguments.paths or [ROOT])]
    history = output_of("git", "log", "--format=", "--name-only").split("\n")
    age = {ROOT / name: position for position, name in reversed(list(enumerate(history)))}
    files.sort(key=lambda file: age.get(file, -1))

    setup = output_of("clang-tidy", "--version") + content_hash(ROOT / ".clang-tidy")
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    PASSES.mkdir(parents=True, exist_ok=True)

    def check(file: Path) -> str:
        contents = (content_hash(path) for path in inputs[file] if not path.is_relative_to(BUILD))
        stamp = PASSES / hashlib.sha256("".join([setup, *contents]).encode()).hexdigest()
        if stamp.exists():
            return "unchanged"
        if not arguments.all and time.monotonic() > deadline:
            return "left for `./run lint --all`"
        result = subprocess.run(["clang-tidy", "--quiet", "-p", BUILD, file], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return "with findings"
        stamp.touch()
        return "clean"

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)) as pool:
        outcomes = Counter(pool.map(check, files))
    print(f"clang-tidy: {len(files)} files", *(f"{count} {name}" for name, count in outcomes.items()), sep=", ")
    sys.exit("with findings" in outcomes)


if __name__ == "__main__":
    main()
