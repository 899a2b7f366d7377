#!/bin/bash
# Tests passes on textual IR, with tilewright-opt and FileCheck from the PATH.
#   filecheck.sh FILE      runs the file's `// RUN:` lines, in which %s stands for the file
#   filecheck.sh FOLDER    fails unless each of the compiler's passes has a file there that runs it
set -euo pipefail

run_file() {
  local commands command
  commands=$(sed -n 's|^// RUN: ||p' "$1")
  [ -n "$commands" ] || { echo "$1 has no RUN line" >&2 && return 1; }
  while read -r command; do
    echo "$command"
    bash -o pipefail -c "${command//%s/\"\$0\"}" "$1" </dev/null
  done <<<"$commands"
}

check_folder() {
  local passes pass status=0
  passes=$(tilewright-opt --lower --dump-pass-pipeline </dev/null 2>&1 >/dev/null |
    sed -n 's/^ \+\([a-z0-9-]\+\),\?$/\1/p')
  [ -n "$passes" ] || { echo "tilewright-opt names no passes" >&2 && return 1; }
  for pass in $passes; do
    grep -qs "^// RUN: .* --$pass " "$1/$pass.mlir" && continue
    echo "The pass $pass needs tests in $1/$pass.mlir" >&2
    status=1
  done
  return $status
}

if [ -d "$1" ]; then check_folder "$1"; else run_file "$1"; fi
