#!/usr/bin/env bash
# Tunes one shard of a profile in each task of a Slurm job array. Arguments go to `matog tune`.
#
#     job=$(sbatch --parsable --array=1-8 --gres=gpu:1 tune.sbatch --dir /shared/profile)
#     sbatch --dependency=afterok:$job --wrap 'matog merge --dir /shared/profile'
#
# The array must have no gaps. A task that was stopped goes on from its own file when it is run again.
#SBATCH --job-name=matog
#SBATCH --array=1-4
#SBATCH --exclusive
set -euo pipefail

shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))
exec matog tune --shard "$shard/$SLURM_ARRAY_TASK_COUNT" "$@"
