#!/usr/bin/env bash
# A second opinion on the checker: runs the shipped kernels under NVIDIA's compute-sanitizer. Needs a GPU.
# Arguments go to `tilewright check`, as in `tests/sim/sanitize.sh --arch sm_80`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

mapfile -t kernels < <(build/bin/tilewright list | cut -d ' ' -f 1)
status=0
for tool in memcheck racecheck synccheck; do
  echo "==== $tool"
  compute-sanitizer --tool "$tool" --error-exitcode 1 --print-limit 5 \
    build/bin/tilewright check "${kernels[@]}" --device gpu "$@" || status=1
done
exit "$status"
