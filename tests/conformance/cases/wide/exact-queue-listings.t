squeue shows a job's files as they were asked for, unless it is told to fill them in.

  $ here() { sed "s|$PWD|.|g"; }
  $ sbatch -Q -H -J one -t 1-0 --time-min=5 -L solver --wrap true
  $ sbatch -Q -H -J two -p gpu -G1 --mem-per-gpu=1G -o out-%j -e err-%x --wrap true
  $ squeue -h -S i -O StdOut:'|',StdErr:'|',StdIn: | here
  slurm-%j.out|(null)|/dev/null
  ./out-%j|./err-%x|/dev/null
  $ squeue -h -S i -O StdOut:'|',StdErr:'|',StdIn: --expand-patterns | here
  ./slurm-1.out|(null)|/dev/null
  ./out-2|./err-two|/dev/null
  $ squeue --json -j 1 | tr -d '\\ ,' | grep -E '^"(standard_|std(out|err)_)' | sort | here
  "standard_error":""
  "standard_input":"/dev/null"
  "standard_output":"slurm-%j.out"
  "stderr_expanded":""
  "stdout_expanded":"./slurm-1.out"
  $ scontrol show job 1 | grep -E '^ *(Std|SubmitLine)' | here
     SubmitLine=sbatch -Q -H -J one -t 1-0 --time-min=5 -L solver --wrap true
     StdErr=
     StdIn=/dev/null
     StdOut=./slurm-1.out
  $ scontrol show job 2 | fields MinMemoryTRES MinMemoryNode LicensesAlloc; squeue -h -j 2 -o %m
  MinMemoryTRES=1G MinMemoryNode absent LicensesAlloc=(null)
  1G

Scripts split %all by position.

  $ squeue -o %all | head -1; sinfo -o %all | head -1
  ACCOUNT|TRES_PER_NODE|MIN_CPUS|MIN_TMP_DISK|END_TIME|FEATURES|GROUP|OVER_SUBSCRIBE|JOBID|NAME|COMMENT|TIME_LIMIT|MIN_MEMORY|REQ_NODES|COMMAND|PRIORITY|QOS|REASON|SLUID|ST|USER|RESERVATION|WCKEY|EXC_NODES|NICE|S:C:T|JOBID|EXEC_HOST|CPUS|NODES|DEPENDENCY|ARRAY_JOB_ID|GROUP|SOCKETS_PER_NODE|CORES_PER_SOCKET|THREADS_PER_CORE|ARRAY_TASK_ID|TIME_LEFT|TIME|NODELIST|CONTIGUOUS|PARTITION|PRIORITY|NODELIST(REASON)|START_TIME|STATE|UID|SUBMIT_TIME|LICENSES|CORE_SPEC|SCHEDNODES|WORK_DIR
  AVAIL|ACTIVE_FEATURES|CPUS|TMP_DISK|FREE_MEM|AVAIL_FEATURES|GROUPS|OVERSUBSCRIBE|RESERVATION|TIMELIMIT|MEMORY|HOSTNAMES|NODE_ADDR|PRIO_TIER|ROOT|JOB_SIZE|STATE|USER|VERSION|WEIGHT|S:C:T|NODES(A/I) |MAX_CPUS_PER_NODE |CPUS(A/I/O/T) |NODES |REASON |NODES(A/I/O/T) |GRES |TIMESTAMP |PRIO_JOB_FACTOR |DEFAULTTIME |PREEMPT_MODE |NODELIST |CPU_LOAD |PARTITION |PARTITION |ALLOCNODES |STATE |USER |CLUSTER |SOCKETS |CORES |THREADS  (eol)
  $ squeue -j 1 -O CronJob:'|',LicensesAlloc:'|',SegmentSize:'|',ContainerID:'|',MinTime:'|',Wait4Switch:'|',Profile:'|',MCSLabel:
  CRON_JOB|LICENSES_ALLOC|SEGMENT_SIZE|CONTAINERID|TIME_MIN|WAIT4SWITCH|PROFILE|MCSLABEL
  No|(null)|N/A|(null)|5:00|0:00|NotSet|(null)

A time is not cut in a column that aligns right.

  $ squeue -hl -j 1; squeue -h -j 1 -o '%.4L|%4L'
                   1       cpu      one     root  PENDING       0:00 1-00:00:00      1 (JobHeldUser)
  1-00:00:00|1-00
  $ squeue --only-job-state -j 1
               JOBID ST
                   1 PD

The later of two options holds, and an option's own format holds over one in the environment.

  $ squeue -h -o %j -n one -n two; squeue -h -o %j -p gpu -p cpu; squeue -h -o %j --me -u bin; sinfo -h -o %R -p cpu -p gpu
  two
  one
  gpu
  $ SQUEUE_FORMAT=%j squeue -h --start -j 1; SINFO_FORMAT=%R sinfo -hs -p cpu; SINFO_FORMAT=%R sinfo -hl -p cpu
                   1       cpu      one     root PD                 N/A      1 (null)               (JobHeldUser)
  cpu*         up 1-00:00:00          0/2/0/2 c[1-2]
  cpu

Keys to sort by need no commas. P sorts by name, and #P as in the config.

  $ squeue -h -o %i -S -Pi | xargs
  2 1
  $ scontrol create PartitionName=aux Nodes=c1 State=INACTIVE
  $ for key in P '#P' -P; do sinfo -h -o %R -S "$key" | xargs; done; sinfo -h -p aux -o '%a %.5a'
  aux cpu gpu
  cpu gpu aux
  gpu cpu aux
  inactive inact

Enough evenly spaced tasks are written with a stride.

  $ for tasks in 1-11:2 1-13:2%3 0-20:5 0-25:5 1-13:2,20; do squeue -h -o %K -j "$(sbatch --parsable -H -a $tasks --wrap true)"; done
  1,3,5,7,9,11
  1-13:2%3
  0,5,10,15,20
  0-25:5
  1,3,5,7,9,11,13,20

A job that will start at a known time has a time to end.

  $ j=$(sbatch --parsable -t 90 -b 2037-01-01 --wrap true); wait_state $j PENDING BeginTime; squeue -h -j $j -o '%S %e'
  2037-01-01T00:00:00 2037-01-01T01:30:00

-w chooses steps by their own nodes.

  $ j=$(sbatch --parsable -N2 --wrap 'srun -N1 -n1 -w c2 sh -c "touch up; exec sleep 100"'); wait_until test -e up
  $ for node in c1 c2; do squeue -hs -w $node -o %j; done; scancel $j; wait_output idle sinfo -h -p cpu -o %t
  batch
  sh

A node that is down comes last.

  $ scontrol update NodeName=c1 State=DOWN Reason=broken; sinfo -h -p cpu -o '%N %t'
  c2 idle
  c1 down
  $ sinfo -hR -o '%N %U'; sinfo -hRN -p cpu
  c1 root(0)
  c1             1      cpu* down   (eol)
  $ scancel --me
