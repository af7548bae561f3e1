#!/usr/bin/env bash
# One worker in each allocation:  sbatch --array=1-20 worker.sbatch worker.toml [OPTION...]
#SBATCH --job-name=arbora-worker
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@120

# With exec, the signal before the time limit reaches the worker, which then drains.
exec arbora worker --slots "$SLURM_CPUS_PER_TASK" --drain-seconds 100 --access "$@"
