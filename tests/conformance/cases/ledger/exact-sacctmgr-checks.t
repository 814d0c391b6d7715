The lists that cron jobs read: events, reservations, problems and the service's health. This needs root.

  $ scontrol update node=c1 state=drain reason='bad fan'
  $ wait_output 'c1|DRAIN|bad fan|root(0)|Unknown' sacctmgr -nP show event event=node format=NodeName,State,Reason,User,End
  $ sacctmgr -nP show event states=drain format=NodeName,Event
  c1|Node
  $ sacctmgr -nP show event nodes=g1; sacctmgr -nP show event reason=other
  $ sacctmgr show event nodes=g1
     Cluster NodeName                  TimeStart             TimeEnd  State                         Reason       User  (eol)
  ---------- --------------- ------------------- ------------------- ------ ------------------------------ ----------  (eol)
  $ scontrol create reservation ReservationName=visit StartTime=now Duration=60 Nodes=g1 Users=root
  Reservation created: visit
  $ wait_output 'ledger|visit|g1|2' sacctmgr -nP show reservation format=Cluster,Name,NodeName,Assoc
  $ sacctmgr show reservation name=other
     Cluster            Name                           TRES           TimeStart             TimeEnd UnusedWall  (eol)
  ---------- --------------- ------------------------------ ------------------- ------------------- ----------  (eol)
  $ sacctmgr -nP show runawayjobs </dev/null
  Runaway Jobs: No runaway jobs found on cluster ledger
  $ sacctmgr ping
  slurmdbd(primary) at localhost is UP
  $ sacctmgr show configuration | grep -E '^(Purge(Job|Step|JobEnv)After|ArchiveJobs|DisableCoordDBD) ' | sort
  ArchiveJobs            = no
  DisableCoordDBD        = no
  PurgeJobAfter          = NONE
  PurgeJobEnvAfter       = NONE
  PurgeStepAfter         = NONE
  $ sacctmgr show stats | grep -c '^Remote Procedure Call statistics by'
  2
  $ sacctmgr -i add account optics,staff >/dev/null; sacctmgr -i add user nosuchlogin Account=staff >/dev/null
  $ sacctmgr -P show problems
  Cluster|Account|User|Problem
  ledger|optics||Account has no users
  ||nosuchlogin|User does not have a uid

A job's record can be corrected.

  $ j=$(sbatch --parsable -p cpu -H --wrap true); scontrol update node=c1 state=resume; scontrol release $j
  $ wait_output COMPLETED sacct -nPX -j $j -o State
  $ sacctmgr -i modify job where JobID=$j set DerivedExitCode=256 SystemComment=seen Extra=more | sed 's/ at .*//'
   Modified jobs...
    1 submitted
  $ sacct -nPX -j $j -o DerivedExitCode,SystemComment,Extra,Exclusive,OverSubscribe,StdIn,StdOut,StdErr
  1:0|seen|more|NO|NO|/dev/null|slurm-%j.out|
  $ sacct -nPX -j $j -o StdOut --expand-patterns | sed "s|$PWD|DIR|"
  DIR/slurm-1.out
  $ sacct -j 999 -l
  JobID        JobIDRaw        JobName  Partition  MaxVMSize  MaxVMSizeNode  MaxVMSizeTask  AveVMSize     MaxRSS MaxRSSNode MaxRSSTask     AveRSS MaxPages MaxPagesNode   MaxPagesTask   AvePages     MinCPU MinCPUNode MinCPUTask     AveCPU   NTasks  AllocCPUS    Elapsed      State ExitCode AveCPUFreq ReqCPUFreqMin ReqCPUFreqMax ReqCPUFreqGov     ReqMem ConsumedEnergy  MaxDiskRead MaxDiskReadNode MaxDiskReadTask    AveDiskRead MaxDiskWrite MaxDiskWriteNode MaxDiskWriteTask   AveDiskWrite    ReqTRES  AllocTRES TRESUsageInAve TRESUsageInMax TRESUsageInMaxNode TRESUsageInMaxTask TRESUsageInMin TRESUsageInMinNode TRESUsageInMinTask TRESUsageInTot TRESUsageOutMax TRESUsageOutMaxNode TRESUsageOutMaxTask TRESUsageOutAve TRESUsageOutTot  (eol)
  ------------ ------------ ---------- ---------- ---------- -------------- -------------- ---------- ---------- ---------- ---------- ---------- -------- ------------ -------------- ---------- ---------- ---------- ---------- ---------- -------- ---------- ---------- ---------- -------- ---------- ------------- ------------- ------------- ---------- -------------- ------------ --------------- --------------- -------------- ------------ ---------------- ---------------- -------------- ---------- ---------- -------------- -------------- ------------------ ------------------ -------------- ------------------ ------------------ -------------- --------------- ------------------- ------------------- --------------- ---------------  (eol)
  $ sacct -j 999 -o ALL | xargs | tr ' ' '\n' | head -n 119 | xargs -n 10
  Account AdminComment AllocCPUS AllocNodes AllocTRES AssocID AveCPU AveCPUFreq AveDiskRead AveDiskWrite
  AvePages AveRSS AveVMSize BlockID Cluster Comment Constraints ConsumedEnergy ConsumedEnergyRaw Container
  CPUTime CPUTimeRAW DBIndex DerivedExitCode Elapsed ElapsedRaw Eligible End Exclusive ExitCode
  Extra FailedNo Flags GID Group JobID JobIDRaw JobName Layout Licenses
  MaxDiskRead MaxDiskReadNode MaxDiskReadTask MaxDiskWrite MaxDiskWriteNode MaxDiskWriteTask MaxPages MaxPagesNode MaxPagesTask MaxRSS
  MaxRSSNode MaxRSSTask MaxVMSize MaxVMSizeNode MaxVMSizeTask McsLabel MinCPU MinCPUNode MinCPUTask NCPUS
  NNodes NodeList NTasks OriginalSLUID OverSubscribe Partition Planned PlannedCPU PlannedCPURAW Priority
  QOS QOSRAW QOSREQ Reason ReqCPUFreq ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin ReqCPUS ReqMem
  ReqNodes ReqTRES Reservation Reservat ReqReservation Restarts SegmentSize SLUID Start State
  StdErr StdIn StdOut Submit SubmitLine Suspended SystemComment SystemCPU Timelimit TimelimitR
  TotalCPU TRESUsageInAve TRESUsageInMax TRESUsageInMaxNode TRESUsageInMaxTask TRESUsageInMin TRESUsageInMinNode TRESUsageInMinTask TRESUsageInTot TRESUsageOutAve
  TRESUsageOutMax TRESUsageOutMaxNode TRESUsageOutMaxTask TRESUsageOutMin TRESUsageOutMinNode TRESUsageOutMinTask TRESUsageOutTot UID User
