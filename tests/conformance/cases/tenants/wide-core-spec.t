--core-spec and --thread-spec take whole nodes, and leave some of each to the system.

  $ show() { scontrol show job "$1" | fields NumCPUs OverSubscribe Exclusive; squeue -h -j "$1" -o %X; }
  $ run() { sbatch --parsable -o /dev/null -t 10 "$@" --wrap 'exec sleep 600'; }
  $ j=$(run -p threads -S 3); wait_state "$j" RUNNING; show "$j"; scontrol show job "$j" | fields CoreSpec
  NumCPUs=16 OverSubscribe=NO Exclusive=NODE
  3
  CoreSpec=3
  $ sinfo -h -p threads -o %C; scancel --me; wait_idle
  16/0/0/16
  $ j=$(run -p threads --thread-spec=2); wait_state "$j" RUNNING; show "$j"; scontrol show job "$j" | fields ThreadSpec
  NumCPUs=16 OverSubscribe=NO Exclusive=NODE
  2 Threads
  ThreadSpec=2
  $ scancel --me; wait_idle; srun -Q -p threads -S 3 printenv SLURM_CPUS_ON_NODE
  10

They take the place of the node's own CoreSpecCount.

  $ for o in --exclusive -S0 -S1 -S3; do batch_output -p spec $o --wrap 'echo $SLURM_JOB_CPUS_PER_NODE'; done
  12
  16
  14
  10

Some must be left for the job.

  $ refused 'node configuration is not available' sbatch -p threads -S 8 --wrap true
  refused
  $ refused 'node configuration is not available' sbatch -p threads -S 7 -n 3 --wrap true
  refused
  $ refused 'mutually exclusive' sbatch -S 1 --thread-spec=1 --wrap true
  refused
  $ run -S x
  sbatch: error: Invalid numeric value "x" for --core-spec.
  [1]
  $ run --thread-spec=0
  sbatch: error: Invalid numeric value "0" for --thread-spec.
  [1]

A job that waits can be given another count.

  $ j=$(run -H -p threads); for key in CoreSpec=2 ThreadSpec=3 CoreSpec=-1; do scontrol update job "$j" $key; squeue -h -o %X; done
  2
  3 Threads
  N/A
  $ scancel --me; wait_idle

With Flags=explicit, a whole node comes with only the GPUs that are asked for.

  $ for o in '' --gpus=1; do batch_output -p explicit --exclusive $o --wrap 'echo "GPUs: ${SLURM_GPUS_ON_NODE:-none}"'; done
  GPUs: none
  GPUs: 1
