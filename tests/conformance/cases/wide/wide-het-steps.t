The components draw their steps' ids from one count, and every task is told the first one's job id.

  $ cat >job.sh <<'END'
  > #!/bin/bash
  > #SBATCH -p cpu -w c1 -n 2
  > #SBATCH hetjob
  > #SBATCH -p gpu -w g1 -n 1 --gres=gpu:1
  > #SBATCH hetjob
  > #SBATCH -p gpu -w g2 -n 2
  > try() { echo "-- $1"; shift; "$@" 2>&1 | sort; echo "status ${PIPESTATUS[0]}"; }
  > say='echo $0 $SLURMD_NODENAME $SLURM_PROCID $SLURM_NODEID $SLURM_STEP_ID $SLURM_JOB_ID'
  > try plain srun sh -c "$say" a
  > try one srun --het-group=2 sh -c "$say" a
  > try reversed srun --het-group=2 sh -c "$say" a : --het-group=0 sh -c "$say" b
  > try range srun '--het-group=[1-2]' sh -c "$say" a
  > try old srun --pack-group=1 sh -c "$say" a
  > try whole srun -n1 : -n1 show_env SLURM_JOB_NODELIST SLURM_JOB_NUM_NODES SLURM_STEP_NODELIST SLURM_STEP_TASKS_PER_NODE SLURM_JOB_CPUS_PER_NODE
  > try own srun --het-group=2 -n1 show_env SLURM_JOB_NODELIST SLURM_JOB_PARTITION SLURM_PACK_SIZE SLURM_JOB_ID_PACK_GROUP_1
  > try label srun echo a : -l echo b
  > try failures srun sh -c 'exit 3' : sh -c 'exit 4'
  > try files srun -o 'f-%j' sh -c 'echo $SLURM_PROCID' : sh -c 'echo $SLURM_PROCID'
  > sort f-*; ls f-*
  > srun --het-group=3 true 2>&1 | grep -o 'Requested het-group.*'
  > srun -n1 true : -n9 true 2>&1 | sed -E 's/job [0-9]+/job ID/'
  > END
  $ sbatch -Q -W -o out job.sh; cat out
  -- plain
  a c1 0 0 0 1
  a c1 1 0 0 1
  status 0
  -- one
  a g2 0 0 1 1
  a g2 1 0 1 1
  status 0
  -- reversed
  a g2 2 1 2 1
  a g2 3 1 2 1
  b c1 0 0 2 1
  b c1 1 0 2 1
  status 0
  -- range
  a g1 0 0 3 1
  a g2 1 1 3 1
  a g2 2 1 3 1
  status 0
  -- old
  a g1 0 0 4 1
  status 0
  -- whole
  SLURM_JOB_NODELIST=c1,g1 SLURM_JOB_NUM_NODES=2 SLURM_STEP_NODELIST=c1,g1 SLURM_STEP_TASKS_PER_NODE=1(x2) SLURM_JOB_CPUS_PER_NODE=2,1
  SLURM_JOB_NODELIST=c1,g1 SLURM_JOB_NUM_NODES=2 SLURM_STEP_NODELIST=c1,g1 SLURM_STEP_TASKS_PER_NODE=1(x2) SLURM_JOB_CPUS_PER_NODE=2,1
  status 0
  -- own
  SLURM_JOB_NODELIST=g2 SLURM_JOB_PARTITION=gpu SLURM_PACK_SIZE=3 SLURM_JOB_ID_PACK_GROUP_1=2
  status 0
  -- label
  2: b
  a
  a
  status 0
  -- failures
  srun: error: c1: tasks 0-1: Exited with exit code 3
  srun: error: g1: task 0: Exited with exit code 4
  status 4
  -- files
  status 0
  0
  1
  2
  f-1
  f-2
  Requested het-group offset exceeds highest hetjob index (3 > 2)
  srun: error: Unable to create step for job ID: More processors requested than permitted
