A user is put in their default account too.

  $ sacctmgr -i add account art,sci >/dev/null
  $ sacctmgr -i add user daemon Account=sci DefaultAccount=art
   Adding User(s)
    daemon
   Settings
    Default Account = art
   Associations =
    C = ledger     A = sci                  U = daemon    (eol)
    C = ledger     A = art                  U = daemon    (eol)

A change to an account that names users is to their associations.

  $ sacctmgr -i modify account sci User=daemon set MaxJobs=8
   Modified account associations...
    C = ledger     A = sci                  U = daemon    (eol)
  $ sacctmgr -nP show assoc Account=art,sci format=Account,User,MaxJobs
  art||
  art|daemon|
  sci||
  sci|daemon|8
  $ sacctmgr -i delete account sci User=daemon
   Deleting account associations...
    C = ledger     A = sci        U = daemon    (eol)
  $ sacctmgr -nP show assoc Account=art,sci format=Account,User
  art|
  art|daemon
  sci|

GrpMem is in megabytes, and a QOS's preemption cannot be turned off.

  $ sacctmgr -i add qos low GrpTRES=mem=2G PreemptMode=cancel >/dev/null
  $ sacctmgr -i modify qos low set PreemptMode=off >/dev/null
  $ sacctmgr -nP show qos low format=GrpMem,GrpTRES,PreemptMode
  2048|mem=2G|cluster

A dump's resources take no colon before their counts.

  $ printf "Cluster - ledger\nParent - root\nAccount - new:MaxTRESPerJob=node:2\n" >colon.cfg
  $ sacctmgr -i load colon.cfg >/dev/null 2>&1
  [1]

sshare takes uids, narrows --all to the named users, and lists budgets in the order of the resources.

  $ sacctmgr -i modify account art set GrpTRESMins=gres/gpu=5,mem=4G,cpu=9,billing=3 >/dev/null
  $ wait_output cpu=9,mem=4096,billing=3,gres/gpu=5 sshare -nP -A art -o GrpTRESMins
  $ sshare -nPU -a -u "$(id -u daemon)" -o Account,User
  art|daemon
