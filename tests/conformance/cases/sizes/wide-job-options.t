A list of node counts, or a range with a step, allows only those counts. The job takes the greatest that fits.

  $ srun -Q -N 1-4:2 show_env SLURM_NNODES | uniq
  SLURM_NNODES=3
  $ srun -Q -N 2,3,9 show_env SLURM_NNODES | uniq
  SLURM_NNODES=3
  $ srun -Q -N 1,3 -C a100 show_env SLURM_NNODES
  SLURM_NNODES=1
  $ srun -Q -N 2,4 --use-min-nodes show_env SLURM_NNODES | uniq
  SLURM_NNODES=4
  $ held_job -N 1-4:2 | fields NumNodes
  NumNodes=1,3
  $ first_line srun -N 1-4:0 true
  srun: error: "1-4:0" is not a valid node count
  [255]
  $ scancel --me; wait_idle

A waiting job's greatest count of nodes.

  $ for size in -c1 -n4 -N2 -N2-3; do squeue -h -O MaxNodes -j $(sbatch --parsable -H $size --wrap true); done | xargs
  1 4 2 3
  $ scancel --me; wait_idle

--batch chooses the script's node, among the features of --constraint.

  $ batch_output -N 3 -w 'a[1-2],v1' -C 'a100|v100' --batch=v100 --wrap 'show_env SLURMD_NODENAME SLURM_NODEID'
  SLURMD_NODENAME=v1 SLURM_NODEID=0
  $ held_job -C 'a100|v100' --batch=v100 | fields BatchFeatures
  BatchFeatures=v100
  $ first_line sbatch -C ib --batch=v100 --wrap true
  sbatch: error: Batch job submission failed: Job --batch option is invalid or not a subset of --constraint
  [1]
  $ scancel --me; wait_idle

Texts and flags that are kept with the job.

  $ held_job --extra=one --network=two --spread-job | fields Extra Network SpreadJob
  Extra=one Network=two SpreadJob=Yes
  $ scontrol update JobId=$(squeue -h -o %i) Extra=three; scontrol show job $(squeue -h -o %i) | fields Extra
  Extra=three
  $ held_job -N 1 --gpus-per-task=2 | fields TresBind
  TresBind=gres/gpu:per_task:2
  $ held_job --gpus=2 --ntasks-per-tres=2 | fields NtasksPerTRES NumTasks
  NtasksPerTRES=2 NumTasks=4
  $ scancel --me; wait_idle

On a fixed count of nodes, sbatch and salloc give a task to each socket, core or thread that is asked for.

  $ batch_output -N 2 --sockets-per-node=2 --wrap 'show_env SLURM_NTASKS'
  SLURM_NTASKS=4
  $ salloc -Q -N 1 -B 2:2:2 show_env SLURM_NTASKS
  SLURM_NTASKS=8
  $ batch_output -N 2 -c 4 --exclusive --hint=nomultithread --wrap 'srun show_env SLURM_NTASKS SLURM_HINT'
  SLURM_NTASKS=2 SLURM_HINT=nomultithread
  SLURM_NTASKS=2 SLURM_HINT=nomultithread
  $ srun -Q -N 1 -B 2:2 show_env SLURM_NTASKS
  SLURM_NTASKS=1

--gpus-per-socket counts every socket that the job's CPUs need.

  $ srun -Q --sockets-per-node=1 --gpus-per-socket=1 -c 24 show_env SLURM_GPUS_ON_NODE
  SLURM_GPUS_ON_NODE=2

--exclusive=allocation leaves the step all the node's CPUs.

  $ srun -Q -n 1 --exclusive show_env SLURM_CPUS_ON_NODE
  SLURM_CPUS_ON_NODE=2
  $ srun -Q -n 1 --exclusive=allocation show_env SLURM_CPUS_ON_NODE
  SLURM_CPUS_ON_NODE=32

The variables of a script and of a task.

  $ batch_output -m block:block:fcyclic,pack --network=two --oom-kill-step=1 --wrap 'show_env SLURM_DISTRIBUTION SLURM_NETWORK SLURM_OOM_KILL_STEP'
  SLURM_DISTRIBUTION=block:block:fcyclic,pack SLURM_NETWORK=two SLURM_OOM_KILL_STEP=1
  $ batch_output --exclusive --wrap 'show_env SLURM_JOB_EXCLUSIVE SLURM_JOB_OVERSUBSCRIBE'
  SLURM_JOB_EXCLUSIVE=NODE SLURM_JOB_OVERSUBSCRIBE=NO
  $ batch_output --gpus=1 --gpu-bind=closest --wrap 'show_env SLURM_TRES_BIND'
  SLURM_TRES_BIND=gres/gpu:closest
  $ (umask 027; nice -n 5 srun -Q -w v1 show_env SLURM_UMASK SRUN_DEBUG SLURM_TOPOLOGY_ADDR SLURM_TOPOLOGY_ADDR_PATTERN)
  SLURM_UMASK=0027 SRUN_DEBUG=2 SLURM_TOPOLOGY_ADDR=v1 SLURM_TOPOLOGY_ADDR_PATTERN=node
  $ test $(nice -n 5 srun -Q printenv SLURM_PRIO_PROCESS) = $(nice -n 5 nice)
  $ srun -Q show_env SLURM_LAUNCH_NODE_IPADDR SLURM_SRUN_COMM_HOST
  SLURM_LAUNCH_NODE_IPADDR=127.0.0.1 SLURM_SRUN_COMM_HOST=127.0.0.1
  $ salloc -Q show_env OMPI_MCA_plm_slurm_args PRTE_MCA_plm_slurm_args HYDRA_BOOTSTRAP HYDRA_LAUNCHER_EXTRA_ARGS
  OMPI_MCA_plm_slurm_args=--external-launcher PRTE_MCA_plm_slurm_args=--external-launcher HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher
  $ HYDRA_BOOTSTRAP=ssh salloc -Q show_env HYDRA_BOOTSTRAP HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP
  HYDRA_BOOTSTRAP=ssh HYDRA_LAUNCHER_EXTRA_ARGS:unset I_MPI_HYDRA_BOOTSTRAP=slurm

Variables that the commands read.

  $ SLURM_TRES_PER_TASK=cpu=4 srun -Q show_env SLURM_CPUS_PER_TASK
  SLURM_CPUS_PER_TASK=4
  $ SLURM_HINT=nomultithread batch_output --wrap 'show_env SLURM_THREADS_PER_CORE'
  SLURM_THREADS_PER_CORE=1
  $ batch_output --exclusive --wrap 'SLURM_THREADS_PER_CORE=1 srun -n 2 --exact show_env SLURM_CPUS_ON_NODE'
  SLURM_CPUS_ON_NODE=4
  SLURM_CPUS_ON_NODE=4
  $ SLURM_EXIT_ERROR=42 sbatch -p none --wrap true 2>/dev/null
  [42]
  $ SLURM_EXIT_ERROR=42 salloc -Q srun -n 99 true 2>/dev/null
  [42]
  $ SLURM_TEST_EXEC=1 refused 'Can not execute nonesuch' srun nonesuch
  refused
  $ SLURM_DEBUG=1 srun -n 2 true 2>&1 | grep -cE '^srun: (ntasks +: 2|launching StepId=[0-9]+\.0 on host .*, 2 tasks: \[0-1\])$'
  2

A signal that srun ignores does not reach the tasks.

  $ srun -Q --ignore-signals=USR1,15 sh -c 'echo up >up; wait_until test -e go; echo done' &
  > wait_until test -s up; kill -USR1 $!; kill -TERM $!; touch go; wait $!
  done
  $ first_line srun --ignore-signals=KILL true
  srun: error: Signal KILL cannot be ignored
  [1]
