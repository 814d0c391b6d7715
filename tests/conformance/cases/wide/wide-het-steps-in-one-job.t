Inside an ordinary job, a colon divides one step into parts, each on nodes of its own.

  $ salloc -Q -p gpu -N2 --exclusive --gpus-per-node=4 --no-shell
  $ export SLURM_JOB_ID=$(squeue -h -o %i) SLURM_JOB_NUM_NODES=2
  $ v='SLURM_PROCID SLURM_NODEID SLURM_LOCALID SLURM_NTASKS SLURM_STEP_ID SLURM_HET_SIZE CUDA_VISIBLE_DEVICES:count'
  $ srun -l -N1 -n2 --gpus-per-node=1 show_env $v : -N1 -n1 --gpus-per-node=3 show_env $v | sort
  0: SLURM_PROCID=0 SLURM_NODEID=0 SLURM_LOCALID=0 SLURM_NTASKS=3 SLURM_STEP_ID=0 SLURM_HET_SIZE:unset CUDA_VISIBLE_DEVICES:count=1
  1: SLURM_PROCID=1 SLURM_NODEID=0 SLURM_LOCALID=1 SLURM_NTASKS=3 SLURM_STEP_ID=0 SLURM_HET_SIZE:unset CUDA_VISIBLE_DEVICES:count=1
  2: SLURM_PROCID=2 SLURM_NODEID=1 SLURM_LOCALID=0 SLURM_NTASKS=3 SLURM_STEP_ID=0 SLURM_HET_SIZE:unset CUDA_VISIBLE_DEVICES:count=3
  $ srun -N1 -n2 true : -N1 -n1 show_env SLURM_STEP_NUM_TASKS SLURM_STEP_NUM_NODES SLURM_GTIDS SLURM_STEP_ID
  SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=2 SLURM_GTIDS=2 SLURM_STEP_ID=1

A part that counts only its tasks takes no more nodes than they need.

  $ srun -n2 : -n1 printenv SLURMD_NODENAME | sort | uniq -c | awk '{print $1}' | sort
  1
  2

--het-group repeats a part.

  $ srun --het-group=0,1 -N1 -n1 printenv SLURMD_NODENAME | sort
  g1
  g2

The worst status is srun's, and a failure is told by the task's place in its own part.

  $ srun -w g1 -N1 -n2 true : -N1 -n1 sh -c 'exit 4'
  srun: error: g2: task 0: Exited with exit code 4
  [4]

Parts that cannot have nodes to themselves are refused, and so are these.

  $ srun -N2 -n2 true : -N1 -n1 true 2>/dev/null
  [1]
  $ srun --het-group=0 -N1 -n1 true 2>/dev/null
  [1]
  $ srun --het-group=0 true : --het-group=0 true
  srun: fatal: Duplicate het groups in single srun not supported
  [1]
  $ srun -N1 -n1 true :
  srun: fatal: No command given to execute.
  [1]
  $ echo '* true' >each; srun -N1 -n1 true : -N1 -n1 --multi-prog each
  srun: fatal: --multi-prog option not supported with multiple het groups
  [1]

The files of a step in parts are added to.

  $ echo before >log; srun -o log -N1 -n1 echo one : -N1 -n1 echo two; sort log
  before
  one
  two

  $ scancel $SLURM_JOB_ID; unset SLURM_JOB_ID SLURM_JOB_NUM_NODES; wait_idle
  $ srun --het-group=1 true
  srun: error: --het-group expected to be used within an HetJob allocation
  [1]
