#!/usr/bin/env bash
# Runs examples/slurm/tune.sh on a private one-node Slurm that listens on loopback, with the test driver as its GPU.
# It is not among the default tests: it needs root, Debian's slurm-wlm, and a finished build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

scratch=$(mktemp -d)
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$scratch"' EXIT
export SLURM_CONF=$scratch/slurm.conf
mkdir "$scratch/state" "$scratch/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/controller.pid
SlurmdPidFile=$scratch/node.pid
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=test Nodes=node Default=YES State=UP
CONF
slurmctld -D >"$scratch/controller.log" 2>&1 &
daemons+=($!)
slurmd -D -N node >"$scratch/node.log" 2>&1 &
daemons+=($!)

export TILEWRIGHT_CUDA_DRIVER=$PWD/build/tests/driver/libcuda.so.1 TILEWRIGHT_CACHE_DIR=$scratch/cache
TUNE_RESOURCES='' examples/slurm/tune.sh 3 "$scratch/sweep" build/tests/driver/accumulate \
  --set stages=1 --set flaw=0,1
for _ in $(seq 120); do
  [ -n "$(squeue --noheader)" ] || break
  sleep 1
done
tail -n 20 "$scratch"/sweep/*.log || tail -n 20 "$scratch"/*.log
grep -q '5 timed, 1 wrong, 1 refused (6 from the store)' "$scratch/sweep/merge.log"
echo "passed"
