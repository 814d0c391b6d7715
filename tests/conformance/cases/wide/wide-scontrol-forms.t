A partition's keys may be cut short, and its lists added to.

  $ scontrol create part=p n=c1; show() { scontrol show partition p | fields "$@"; }
  $ scontrol update PartitionName=p 'Nodes=+g[1-2],-c1' maxt=5 st=down hid=y pri=3
  $ show Nodes MaxTime State Hidden PriorityTier PriorityJobFactor MinNodes
  Nodes=g[1-2] MaxTime=00:05:00 State=DOWN Hidden=YES PriorityTier=3 PriorityJobFactor=3 MinNodes=1
  $ scontrol update PartitionName=p Nodes=ALL; scontrol update PartitionName=p Nodes-=c1; show Nodes
  Nodes=c2,g[1-2]
  $ scontrol update PartitionName=p Nodes=; show Nodes TotalNodes
  Nodes=(null) TotalNodes=0
  $ scontrol update PartitionName=p JobDefaults=DefCpuPerGPU=2,DefMemPerGPU=100; show JobDefaults
  JobDefaults=DefCpuPerGPU=2,DefMemPerGPU=100
  $ scontrol update PartitionName=p JobDefaults=DefMemPerGPU=5; show JobDefaults
  JobDefaults=DefMemPerGPU=5
  $ scontrol update PartitionName=p JobDefaults=; show JobDefaults
  JobDefaults=(null)
  $ scontrol update PartitionName=p AllowGroups=root; scontrol update PartitionName=p AllowGroups=; show AllowGroups
  AllowGroups=ALL
  $ scontrol update PartitionName=p DefMemPerCPU=10; scontrol update PartitionName=p DefMemPerNode=20; show DefMemPerNode
  DefMemPerNode=20
  $ scontrol update PartitionName=p OverTimeLimit=5 MinNodes=2 root=yes ll=yes; show OverTimeLimit MinNodes RootOnly LLN
  OverTimeLimit=5 MinNodes=2 RootOnly=YES LLN=YES
  $ scontrol update PartitionName=p MaxNodes=2k; show MaxNodes
  MaxNodes=2048
  $ first_line scontrol update PartitionName=p Nodes+=zz
  slurm_update error: Invalid node name specified
  [1]
  $ first_line scontrol update PartitionName=p JobDefaults=x=1
  slurm_update error: Invalid JobDefaults specification
  [1]
  $ first_line scontrol update PartitionName=p
  scontrol: error: No changes specified
  [1]
  $ first_line scontrol create PartitionName=p
  Error creating the partition: Invalid partition name specified
  [1]
  $ first_line scontrol create PartitionName=q Nodes=zz
  Error creating the partition: Invalid node name specified
  [1]
  $ first_line scontrol create foo=1
  scontrol: error: Invalid creation entity: foo=1
  [1]
  $ first_line scontrol delete PartitionName=nope
  delete_partition PartitionName=nope: Invalid partition name specified
  [1]
  $ scontrol delete part p; sinfo -h -a -o %P | sort | xargs
  cpu* gpu

The GPUs of a waiting job can be changed in each of the ways in which they are asked for.

  $ new() { j=$(sbatch --parsable -H "$@" --wrap 'exec sleep 600'); }
  $ change() { scontrol update JobId="$j" "$@"; }; job() { scontrol show job "$j" | fields "$@"; }
  $ given() { scontrol release "$j"; wait_state "$j" RUNNING; job NumNodes NumCPUs "$@"; scancel "$j"; wait_idle; }
  $ new -p gpu --gpus=2; change CpusPerTres=gres/gpu:2; change MemPerTres=gres/gpu:100; job CpusPerTres MemPerTres
  CpusPerTres=gres/gpu:2 MemPerTres=gres/gpu:100
  $ given AllocTRES | grep -oE '(NumCPUs|mem)=\w+' | xargs
  NumCPUs=4 mem=200M
  $ new -p gpu -N 1 -n 2 --gpus-per-task=1; change TresPerTask=gres/gpu=2; job TresPerTask
  TresPerTask=gres/gpu=2
  $ change TresFreq=gpu:low TresBind=gres/gpu:closest; job TresFreq TresBind; scancel "$j"
  TresFreq=gpu:low TresBind=gres/gpu:closest

A total of CPUs may take more nodes, unless the job has a most.

  $ new; change NumCPUs=12; given
  NumNodes=2 NumCPUs=12
  $ new -N 1; first_line scontrol update JobId="$j" NumCPUs=100 | sed "s/ $j\$//"
  Requested partition configuration not available now for job
  $ change NumCPUs=4; change NumCPUs=3; given
  NumNodes=1 NumCPUs=3
  $ new -n 4; change ReqProcs=2; given NumTasks
  NumNodes=1 NumCPUs=2 NumTasks=2
  $ new -n 2 -c 2; change NumTasks=3 CPUsPerTask=1 NumCPUs=3; given
  NumNodes=1 NumCPUs=3
  $ new -N 2; change ReqNodes=1 NumTasks=1 NumCPUs=1; given
  NumNodes=1 NumCPUs=1

A priority takes the place of a nice.

  $ new -t 10; change Nice; job Nice
  Nice=100
  $ scontrol release "$j"; wait_state "$j" RUNNING; change Priority=100; job Priority Nice
  Priority=100 Nice=0
  $ first_line scontrol update JobId="$j" EndTime=now-100 | sed "s/ $j\$//"
  Invalid time specified for job
  $ first_line scontrol update JobId="$j" NumCPUs=2 | sed "s/ $j\$//"
  Job is no longer pending execution for job
  $ first_line scontrol update JobId="$j" NumNodes=2 | sed "s/ $j\$//"
  Requested operation not supported on this system for job
  $ first_line scontrol update JobName=nope Comment=x
  scontrol: error: No jobs with name 'nope'
  [1]

A running job can be given other licences.

  $ change Licenses=solver:3; job Licenses; scontrol show lic | fields Used
  Licenses=solver:3
  Used=3
  $ first_line scontrol update JobId="$j" Licenses=solver:9 | sed "s/ $j\$//"
  Invalid license specification for job
  $ change Licenses=; scontrol show lic | fields Used
  Used=0

A stopped job is not listed as RUNNING, and a suspended one that is requeued is held.

  $ scancel -b -s STOP "$j"; wait_state "$j" STOPPED; squeue -h -t R -o %T; squeue -h -o %T
  STOPPED
  $ scancel -b -s CONT "$j"; wait_state "$j" RUNNING
  $ scontrol suspend "$j"; wait_state "$j" SUSPENDED; scontrol requeue "$j"; wait_state "$j" PENDING JobHeldAdmin
  $ first_line scontrol top "$j" | sed "s/ $j\$//"
  Job is in held state, pending scheduler release for job
  $ first_line scontrol notify "$j" hello
  job notify failure: Requested operation is presently disabled
  [1]
  $ scancel --admin-comment=why "$j"; job AdminComment JobState
  AdminComment=why JobState=CANCELLED

scancel asks once about the tasks of an array that wait together, and again after an answer that is none.

  $ new -a 1-4; hide() { sed "s/\b${j}_/ID_/g"; }
  $ printf 'what\nNo\n' | scancel -i "$j" | hide; echo
  Cancel job_id=ID_[1-4] name=wrap partition=cpu [y/n]? Cancel job_id=ID_[1-4] name=wrap partition=cpu [y/n]?  (eol)
  $ scancel -v "${j}_[2-3]" 2>&1 | hide
  scancel: Terminating job ID_[2-3]
  $ scancel -v -n absent -p cpu 2>&1 | sed 's/ $//'
  scancel: error: No active jobs match ALL job filters, including: job_name=absent partition=cpu
  $ scancel "$j"; wait_idle

A job that shrinks itself is told how to follow.

  $ batch_output -N 2 -n 4 --wrap 'scontrol update job=$SLURM_JOB_ID NumNodes=1 | sed s/_$SLURM_JOB_ID//; . ./slurm_job_*.sh
  >   show_env SLURM_NNODES SLURM_NTASKS; srun show_env SLURM_JOB_NUM_NODES SLURM_NTASKS'
  To reset Slurm environment variables, execute
    For bash or sh shells:  . ./slurm_job_resize.sh
    For csh shells:         source ./slurm_job_resize.csh
  SLURM_NNODES=1 SLURM_NTASKS:unset
  SLURM_JOB_NUM_NODES=1 SLURM_NTASKS=1
  $ printf 'c1\nc2 c3\n' | scontrol show hostlist -
  c[1-3]
  $ scontrol show aliases localhost; scontrol show daemons
  c1 c2 g1 g2
  slurmctld slurmd
  $ SLURMD_NODENAME=c1 scontrol show slurmd | grep -E '^(Active Steps|Hostname)'
  Active Steps             = NONE
  Hostname                 = c1
  $ scontrol listjobs c1
  No slurmstepd's found on this node
  [1]
