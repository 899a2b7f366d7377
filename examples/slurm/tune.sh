#!/usr/bin/env bash
# Spreads a sweep over a Slurm job array, and merges the shards when all have ended.
#
#   tune.sh SHARDS DIRECTORY PROGRAM [ARGUMENTS OF tune...]
#
# DIRECTORY must be on a file system that the nodes share. The result is DIRECTORY/tuning.sqlite. Run the same command
# again to resume. sbatch's own variables, such as SBATCH_PARTITION, choose the nodes; TUNE_RESOURCES replaces the
# resources that each job asks for.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: tune.sh SHARDS DIRECTORY PROGRAM [ARGUMENTS OF tune...]" >&2
  exit 2
fi
shards=$1 directory=$(realpath -m "$2") program=$3
shift 3
mkdir -p "$directory"
read -ra resources <<<"${TUNE_RESOURCES---gpus=1 --cpus-per-task=8}"

# Each shard has a store of its own, as SQLite's locks are unreliable on network file systems.
array=$(sbatch --parsable --job-name=tune --array="1-$shards" --output="$directory/shard-%a.log" "${resources[@]}" \
  /dev/stdin "$directory" "$program" "$shards" "$@" <<'SHARD'
#!/bin/sh
directory=$1 program=$2 shards=$3
shift 3
exec "$program" tune "$@" --device gpu --shard "$SLURM_ARRAY_TASK_ID/$shards" \
  --store "$directory/shard-$SLURM_ARRAY_TASK_ID.sqlite"
SHARD
)

# The last `tune` times what a lost shard left out, and lets the shards' fastest meet on one GPU.
sbatch --parsable --job-name=merge --dependency="afterany:${array%%;*}" --output="$directory/merge.log" \
  "${resources[@]}" /dev/stdin "$directory" "$program" "$@" <<'MERGE'
#!/bin/sh
directory=$1 program=$2
shift 2
touch "$directory/shard-1.sqlite" # An empty store, in case every task was lost.
"$program" merge "$directory"/shard-*.sqlite -o "$directory/tuning.sqlite" &&
  exec "$program" tune "$@" --device gpu --store "$directory/tuning.sqlite"
MERGE
