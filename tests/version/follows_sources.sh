#!/usr/bin/env bash
# The compiler's version keys the cache. In a copy of the tree, the next build must change it after an edit to anything
# that the compiler includes or calls, and must keep it after an edit elsewhere.
#
#   follows_sources.sh CMAKE GENERATOR
set -euo pipefail
cmake=$1 generator=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r dsl lowering runtime "$scratch"
cd "$scratch"
cat >CMakeLists.txt <<'PROJECT'
cmake_minimum_required(VERSION 3.25)
project(Version NONE)
include(lowering/version.cmake)
add_custom_target(version ALL DEPENDS version.cpp)
PROJECT
"$cmake" -S . -B build -G "$generator" >/dev/null

version() {
  "$cmake" --build build >/dev/null
  cat build/version.cpp
}

version_after_editing() {
  echo >>"$1"
  until [ "$1" -nt build/version.cpp ]; do touch "$1"; done # File times are coarse.
  version
}

mapfile -t included < <(grep -rhoP '#include "\K[^"]+\.h' dsl lowering | grep -v ^lowering/ |
  sed 's,^tilewright/,dsl/include/&,' | sort -u)
before=$(version)
for file in "${included[@]}" dsl/*.cpp lowering/{compile.cpp,dialect/tile.td} runtime/jit/plan_json.cpp; do
  after=$(version_after_editing "$file")
  if [ "$after" = "$before" ]; then
    echo "an edit to $file left the compiler's version as it was" >&2
    exit 1
  fi
  before=$after
done
[ "$(version_after_editing runtime/cli/list.cpp)" = "$before" ]
