A reservation's record, and the flags that follow from how it was asked for.

  $ make() { scontrol create reservation ReservationName=a Users="$USER" StartTime=now Duration=60 "$@"; }
  $ show() { scontrol show res a | fields Nodes PartitionName Flags AllowedPartitions MaxStartDelay; }
  $ try() { make "$@" >/dev/null && show && scontrol delete res=a; }
  $ try StartTime=now+30minutes Nodes=g1 Flags=TIME_FLOAT,USER_DELETE,MAGN,PURGE_COMP,NO_HOLD MaxStartDelay=10
  Nodes=g1 PartitionName=(null) Flags=SPEC_NODES,TIME_FLOAT,PURGE_COMP=00:05:00,NO_HOLD_JOBS_AFTER_END,MAGNETIC,USER_DELETE AllowedPartitions=(null) MaxStartDelay=00:10:00
  $ try NodeCnt=2 Flags=REPLACE
  Nodes=c[1-2] PartitionName=cpu Flags=REPLACE AllowedPartitions=(null) MaxStartDelay=(null)
  $ try Nodes=ALL Flags=MAINT
  Nodes=c[1-2],g[1-2] PartitionName=(null) Flags=MAINT,SPEC_NODES,ALL_NODES AllowedPartitions=(null) MaxStartDelay=(null)
  $ try Partition=gpu
  Nodes=g[1-2] PartitionName=gpu Flags=SPEC_NODES,PART_NODES AllowedPartitions=(null) MaxStartDelay=(null)
  $ try NodeCnt=2 AllowedPartitions=gpu Flags=STATIC_ALLOC
  Nodes=g[1-2] PartitionName=gpu Flags=STATIC AllowedPartitions=gpu MaxStartDelay=(null)
  $ try Nodes=c1,c2 CoreCnt=2
  Nodes=c[1-2] PartitionName=cpu Flags=SPEC_NODES AllowedPartitions=(null) MaxStartDelay=(null)

Some flags do not go together.

  $ try Nodes=c1 Flags=REPLACE
  scontrol: error: REPLACE or REPLACE_DOWN flags should be used with the NodeCnt reservation option; do not specify Nodes
  Error creating the reservation: Invalid node name specified
  [1]
  $ try NodeCnt=1 Flags=REPLACE,MAINT
  scontrol: error: REPLACE and REPLACE_DOWN flags cannot be used with STATIC_ALLOC or MAINT flags
  Error creating the reservation: Requested operation not supported on this system
  [1]
  $ try Nodes=c1 Flags=TIME_FLOAT,DAILY
  scontrol: error: Reservation request has mutually exclusive flags. Repeating floating reservations are not supported.
  Error creating the reservation: Requested operation not supported on this system
  [1]
  $ try Nodes=c1 Flags=DAILY,WEEKLY
  scontrol: error: Reservation has multiple reoccurring flags. Please specify only one reoccurring flag
  Error creating the reservation: Requested operation not supported on this system
  [1]

Nodes are added and taken away in one word.

  $ make Nodes=c1; scontrol update res=a Nodes=+c2,-c1 Flags=PURGE_COMP=1:30; show
  Reservation created: a
  Reservation updated.
  Nodes=c2 PartitionName=(null) Flags=SPEC_NODES,PURGE_COMP=00:01:30 AllowedPartitions=(null) MaxStartDelay=(null)
  $ scontrol update res=a Groups="$(id -gn)"
  slurm_update error: Reservations can't have users and groups specified, only one or the other
  [1]
  $ scontrol update res=a Skip
  slurm_update error: Reservation given is not skipable, try deleting instead
  [1]
  $ scontrol update res=a Flags=DAILY; scontrol update res=a Skip; scontrol show res a | fields State
  Reservation updated.
  Reservation updated.
  State=INACTIVE
  $ scontrol delete res=a

A magnetic reservation leaves alone a job that would outlast it.

  $ make Nodes=c2 Flags=MAGNETIC; srun -Q -t 120 show_env SLURMD_NODENAME SLURM_JOB_RESERVATION
  Reservation created: a
  SLURMD_NODENAME=c1 SLURM_JOB_RESERVATION:unset

Values in scontrol show config have Slurm's units and spelling.

  $ keys='JobRequeue|KillOnBadExit|OverTimeLimit|ResvOverRun|PreemptType|DisableRootJobs|TmpFS|JobDefaults|MaxNodeCount'
  $ scontrol show config | grep -E "^($keys|AccountingStorageTRES|NEXT_JOB_ID|UsePam|KillWait) " | tr -s ' ' | sort
  AccountingStorageTRES = cpu,mem,energy,node,billing,fs/disk,vmem,pages
  DisableRootJobs = no
  JobDefaults = (null)
  JobRequeue = 1
  KillOnBadExit = 0
  KillWait = 2 sec
  MaxNodeCount = 4
  NEXT_JOB_ID = 2
  OverTimeLimit = 0 min
  PreemptType = (null)
  ResvOverRun = 0 min
  TmpFS = /tmp
  UsePam = no
