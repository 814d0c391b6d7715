The command lines that the scripts pestat, showuserlimits and slurmacct of Slurm_tools run. This needs root.

  $ sacctmgr -i add qos capped GrpJobs=5 MaxJobsPerUser=3 >/dev/null
  $ sacctmgr -i add account lab GrpTRES=cpu=12,gres/gpu=3 GrpSubmitJobs=9 >/dev/null
  $ sacctmgr -i add user root Account=lab MaxJobs=2 MaxWall=600 QOS=capped DefaultQOS=capped >/dev/null
  $ sacctmgr -i modify user root set DefaultAccount=lab >/dev/null; wait_until sbatch --test-only -q capped --wrap true
  $ past=$(sbatch --parsable -A lab -p gpu --gres=gpu:2 -o /dev/null --wrap false); wait_output FAILED sacct -nPX -j $past -o State
  $ j=$(sbatch --parsable -A lab -p gpu -c 2 --gres=gpu:1 -J train --wrap 'exec sleep 600'); wait_state $j RUNNING

pestat checks its options, and then joins a list of nodes to a list of jobs. It splits GresUsed at colons, and divides by what it finds.

  $ sacctmgr -p -n show assoc where users=root
  ledger|root|root||1|||||||||||||normal|||
  ledger|lab|root||1|||||||2||||10:00:00||capped|capped||
  $ sacctmgr -n -p show account lab
  lab|lab|lab|
  $ sacctmgr -n -p show qos capped
  capped|0|00:00:00|||cluster|||1.000000||||5||||||||3||||||||
  $ squeue -j $j -t running -h -O JobID | sed "s/^$j */JOB/"
  JOB
  $ squeue -j $j -t running -h -O NodeList:
  g1
  $ sinfo -N -O NodeList:30 | tr -d '[:blank:]'
  NODELIST
  c1
  g1
  $ sinfo -h -N -O NodeList:30,Partition:30,CPUsState:30,CPUsLoad:30,Memory:30,FreeMem:30,StateCompact:30,Threads:30,Gres:30,GresUsed:30 |
  >   awk '{ $4 = $6 = "_"; print }'
  c1 cpu* 0/8/0/8 _ 32000 _ idle 1 (null) (null)
  g1 gpu 2/6/0/8 _ 64000 _ mix 1 gpu:4 gpu:1
  $ squeue -t RUNNING -h -O 'State: ,JobID: ,JobArrayID: ,UserName: ,GroupName: ,Account: ,StartTime: ,EndTime: ,TimeUsed: ,Partition: ,NumNodes: ,tres-alloc: ,NodeList: ,Name:' |
  >   awk -v job=$j '$2 == job && $3 == job { $2 = $3 = $7 = $8 = $9 = "_"; print }'
  RUNNING _ _ root root lab _ _ _ gpu 1 cpu=2,mem=1000M,node=1,billing=2,gres/gpu=1 g1 train
  $ scontrol show hostnames g1
  g1

showuserlimits finds the user's default account, and reads its limits. Slurm works out shares and past use only now and then.

  $ sacctmgr -nrp show user root
  root|lab|Administrator|
  $ sacctmgr -nrp show account lab
  lab|lab|lab|
  $ sacctmgr -nrP show cluster ledger format=cluster
  ledger
  $ scontrol -o -M ledger show partition gpu >/dev/null
  $ scontrol -o show assoc_mgr users=root account=lab flags=Assoc | tr ' ' '\n' | grep -vE '^(Shares|Usage|GrpWall|GrpTRES(Run)?Mins)' | xargs -n 8
  Current Association Manager state Association Records ClusterName=ledger Account=lab
  UserName= Partition= Priority=0 ID=3 ParentAccount=root(1) Lineage=/lab/ DefAssoc=No GrpJobs=N(1)
  GrpJobsAccrue=N(0) GrpSubmitJobs=9(1) GrpTRES=cpu=12(2),mem=N(1000),energy=N(0),node=N(1),billing=N(2),fs/disk=N(0),vmem=N(0),pages=N(0),gres/gpu=3(1),gres/gpumem=N(0),gres/gpuutil=N(0) MaxJobs= MaxJobsAccrue= MaxSubmitJobs= MaxWallPJ= MaxTRESPJ=
  MaxTRESPN= MaxTRESMinsPJ= MinPrioThresh= Comment=(null) ClusterName=ledger Account=lab UserName=root(0) Partition=
  Priority=0 ID=4 ParentAccount= Lineage=/lab/0-root/ DefAssoc=Yes GrpJobs=N(1) GrpJobsAccrue=N(0) GrpSubmitJobs=N(1)
  GrpTRES=cpu=N(2),mem=N(1000),energy=N(0),node=N(1),billing=N(2),fs/disk=N(0),vmem=N(0),pages=N(0),gres/gpu=N(1),gres/gpumem=N(0),gres/gpuutil=N(0) MaxJobs=2(1) MaxJobsAccrue= MaxSubmitJobs= MaxWallPJ=600 MaxTRESPJ= MaxTRESPN= MaxTRESMinsPJ=
  MinPrioThresh= Comment=(null)
  $ scontrol -o show assoc_mgr users=root account=lab qos=capped flags=QOS | grep -oE '^[A-Z][A-Za-z ]+$|(GrpJobs|MaxJobsP[AU])=[^ ]*|[^ ]+=\{'
  Current Association Manager state
  QOS Records
  GrpJobs=5(1)
  lab={
  MaxJobsPA=N(1)
  root(0)={
  MaxJobsPU=3(1)
  $ sshare -U -u root | cut -c 1-42
  Account                    User  RawShares
  -------------------- ---------- ----------
  root                       root          1
  lab                        root          1

slurmacct puts the cluster's use above its sums of sacct's lines.

  $ sinfo -h -p gpu -O PartitionName
  gpu                  (eol)
  $ SLURM_TIME_FORMAT=%d-%b-%Y_%R sreport cluster utilization start=010120 end=020120 -t percent
  --------------------------------------------------------------------------------
  Cluster Utilization 01-Jan-2020_00:00 - 31-Jan-2020_23:59
  Usage reported in Percentage of Total
  --------------------------------------------------------------------------------
    Cluster Allocate     Down PLND Dow     Idle  Planned Reported  (eol)
  --------- -------- -------- -------- -------- -------- --------  (eol)
  $ SLURM_TIME_FORMAT=%s sacct --allusers --partition gpu -np -X -S $(date -d yesterday +%m%d%y) -E $(date -d tomorrow +%m%d%y) -s ca,rq,cd,f,to,pr,oom \
  >   -o JobID,User%8,Group%8,Partition,AllocNodes,AllocCPUS,AllocTRES,Submit,Eligible,Start,End,ElapsedRAW,CPUTimeRAW,State,ConsumedEnergyRaw,WorkDir |
  >   sed -E "s/^$past/JOB/; s/(\|[0-9]{10}){4}\|[0-9]+\|[0-9]+/|TIMES/; s|$PWD|DIR|"
  JOB|root|root|gpu|1|1|billing=1,cpu=1,gres/gpu=2,mem=500M,node=1|TIMES|FAILED||DIR|
  $ scancel $j; wait_idle
