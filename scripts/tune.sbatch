#!/usr/bin/env bash
# Tunes one shard of a profile in each task of a Slurm job array. Arguments go to `matog tune`.
#
#     job=$(sbatch --parsable --array=1-8 --gres=gpu:1 tune.sbatch --dir /shared/profile)
#     sbatch --dependency=afterok:$job --wrap 'matog merge --dir /shared/profile'
#
# Submit a task that was stopped again by its number, as in `--array=3`, and it goes on from its own file.
# A task uses all the GPUs of one model that Slurm gives it, if its shard has as many kinds of launch.
# MATOG_SHARDS gives the number of shards where neither the array nor the shards' files tell it.
#SBATCH --job-name=matog
#SBATCH --array=1-4
set -euo pipefail
shopt -s nullglob

directory=.matog
previous=
for argument in "$@"; do
    if [[ $previous == --dir ]]; then
        directory=$argument
    elif [[ $argument == --dir=* ]]; then
        directory=${argument#--dir=}
    fi
    previous=$argument
done

# The numbers of shards in earlier submissions, from the names `DEVICE-I-of-N.sqlite`.
largest=0
smallest=0
for file in "$directory"/shards/*-of-*.sqlite; do
    [[ $file =~ -of-([1-9][0-9]*)\.sqlite$ ]] || continue
    earlier=${BASH_REMATCH[1]}
    largest=$((earlier > largest ? earlier : largest))
    smallest=$((smallest == 0 || earlier < smallest ? earlier : smallest))
done

task=$SLURM_ARRAY_TASK_ID
tasks=$SLURM_ARRAY_TASK_COUNT
first=$SLURM_ARRAY_TASK_MIN
has_gaps=$((SLURM_ARRAY_TASK_MAX - first + 1 != tasks))
starts_at_first=$((first <= 1 && !has_gaps))
has_one_earlier_count=$((largest > 0 && smallest == largest))

if [[ -n ${MATOG_SHARDS-} ]]; then
    shards=$MATOG_SHARDS
elif ((starts_at_first && tasks >= largest || largest == 0 && !has_gaps && tasks > 1)); then
    shards=$tasks
elif ((has_one_earlier_count && (!starts_at_first || tasks == 1))); then
    shards=$largest
else
    shards=
fi
if [[ ! $shards =~ ^[1-9][0-9]*$ ]] || ((tasks > shards)); then
    echo "error: this array may be all of the shards or only some; set MATOG_SHARDS to their number" >&2
    exit 2
fi

# A task's number alone decides its shard, also in an array that starts at 0.
exec matog tune --shard "$(((task + shards - 1) % shards + 1))/$shards" "$@"
