What sacctmgr prints for each change, and its exit status. This needs root.

  $ sacctmgr -i add qos low,high
   Adding QOS(s)
    low
    high
   Settings
    Description    = high
  $ sacctmgr -i add qos low
   Nothing new added.
  [1]
  $ sacctmgr -i add qos mid pri=5 maxw=60 GrpTRES=cpu=4,mem=2G maxj=3 Flags=DenyOnLimit,NoDecay desc="Mid One" UsageF=2 \
  >   Preempt=low,high PreemptMode=cancel MaxTRESPU=gres/gpu=1 MinTRES=cpu=1 MaxSubmitJobsPA=5 LimitFactor=2
   Adding QOS(s)
    mid
   Settings
    Description    = mid one
    Flags                    = DenyOnLimit,NoDecay
    GrpTRES                  = cpu=4,mem=2G
    MaxJobsPerUser = 3
    MaxSubmitJobsPerAccount  = 5
    MaxTRESPerUser           = gres/gpu=1
    MinTRESPerJob            = cpu=1
    MaxWall                  = 01:00:00
    Preempt                  = high,low
    PreemptMode              = CANCEL
    Priority                 = 5
    UsageFactor              = 2.0000
    LimitFactor              = 2.0000
  $ sacctmgr -i add account physics
   Adding Account(s)
    physics
   Settings
    Description     = Account Name
    Organization    = Parent/Account Name
   Associations =
    C = ledger     A = physics              (eol)
  $ sacctmgr -i add account physics
   Already existing account physics on cluster ledger
  [1]
  $ sacctmgr -i add account physics,chem,bio Description="Some Science" Org=Uni fair=5 QOS=normal,low DefaultQOS=low \
  >   GrpCPUs=4 GrpMem=2048 maxjob=3 MaxWall=60 MaxTRESMin=cpu=9
   Adding Account(s)
    chem
    bio
   Settings
    Description     = some science
    Organization    = uni
  Already existing account physics on cluster ledger
    C = ledger     A = chem                 (eol)
    C = ledger     A = bio                  (eol)
   Settings
    Fairshare     = 5
    GrpTRES       = cpu=4,mem=2G
    MaxJobs       = 3
    MaxTRESMins   = cpu=9
    MaxWall       = 01:00:00
    QOS           = low,normal
    DefQOS        = low
  $ sacctmgr -i add account optics Parent=physics MaxJobs=-1
   Adding Account(s)
    optics
   Settings
    Description     = Account Name
    Organization    = Parent/Account Name
   Associations =
    C = ledger     A = optics               (eol)
   Settings
    MaxJobs       = NONE
    Parent        = physics
  $ sacctmgr -i add user daemon Account=physics
   Adding User(s)
    daemon
   Settings
   Associations =
    C = ledger     A = physics              U = daemon    (eol)
  $ sacctmgr -i add user daemon Account=physics
  Request didn't affect anything
  Nothing added.
  Make sure the accounts requested here have been added to the system/cluster. (sacctmgr add account...)
  [1]
  $ sacctmgr -i add user daemon Account=physics,chem,bio MaxJobs=2 Fairshare=parent
   Associations =
    C = ledger     A = chem                 U = daemon    (eol)
    C = ledger     A = bio                  U = daemon    (eol)
   Non Default Settings
    Fairshare     = parent
    MaxJobs       = 2
  $ sacctmgr -i add user bin,sys Account=optics Partition=cpu,gpu AdminLevel=Operator QOS+=high
   Adding User(s)
    bin
    sys
   Settings
    Admin Level     = Operator
   Associations =
    C = ledger     A = optics               U = bin       P = cpu
    C = ledger     A = optics               U = bin       P = gpu
    C = ledger     A = optics               U = sys       P = cpu
    C = ledger     A = optics               U = sys       P = gpu
   Non Default Settings
    QOS           = +high
  $ sacctmgr -i add user games Account=physics,chem DefaultAccount=chem DefaultWCKey=k1 WCKeys=k1,k2
   Adding User(s)
    games
   Settings
    Default Account = chem
    Default WCKey   = k1
   Associations =
    C = ledger     A = physics              U = games     (eol)
    C = ledger     A = chem                 U = games     (eol)
   Wckey(s)
    C = ledger     W = k1         U = games     (eol)
    C = ledger     W = k2         U = games     (eol)
  $ sacctmgr -i add coordinator Account=physics Names=daemon
   Adding Coordinator User(s)
    daemon
   To Account(s) and all sub-accounts
    physics
  $ sacctmgr -i add coordinator Account=nope Names=daemon
   You specified a non-existent account 'nope'.
  [1]
  $ sacctmgr -i add account
   Need name of account to add.
  [1]
  $ first_line sacctmgr -i add account x Bogus=1
   Unknown option: Bogus=1
  [1]

A change to an account lists those that inherit it.

  $ sacctmgr -i modify user daemon set AdminLevel=Operator MaxJobs=8
   Modified users...
    daemon
   Modified user associations...
    C = ledger     A = bio                  U = daemon    (eol)
    C = ledger     A = chem                 U = daemon    (eol)
    C = ledger     A = physics              U = daemon    (eol)
  $ sacctmgr -i modify user absent set MaxJobs=1
   Modified user associations...
    Nothing modified
  [1]
  $ sacctmgr -i modify account physics set Description=stuff MaxJobs=9
   Modified accounts...
    physics
   Modified account associations...
    C = ledger     A = physics of root
    C = ledger     A = physics              U = games     (eol)
    C = ledger     A = optics               (eol)
    C = ledger     A = optics               U = bin       P = cpu
    C = ledger     A = optics               U = bin       P = gpu
    C = ledger     A = optics               U = sys       P = cpu
    C = ledger     A = optics               U = sys       P = gpu
  $ sacctmgr -i modify account chem set GrpTRES=cpu+=2,mem-=1G
   Modified account associations...
    C = ledger     A = chem of root
  $ sacctmgr -i modify account optics set Parent=chem
   Modified account associations...
    C = ledger     A = optics of physics
    C = ledger     A = optics               U = bin       P = cpu
    C = ledger     A = optics               U = bin       P = gpu
    C = ledger     A = optics               U = sys       P = cpu
    C = ledger     A = optics               U = sys       P = gpu
  $ sacctmgr -i modify account physics set RawUsage=0
  No cluster specified, resetting on local cluster ledger
  $ sacctmgr -i modify qos low,high set Priority=3
   Modified qos...
    high
    low
  $ sacctmgr -i modify qos absent set Priority=3
    Nothing modified
  [1]
  $ sacctmgr -i modify cluster ledger set MaxSubmit=300 | head -n 5
   Setting
    Default Limits:
    MaxSubmitJobs = 300
   Modified cluster defaults for associations...
    C = ledger     A = root
  $ echo n | sacctmgr modify account bio set GrpJobs=1
   Modified account associations...
    C = ledger     A = bio of root
  Would you like to commit changes? (You have 30 seconds to decide)
  (N/y):  (eol)
   Changes Discarded

The lists.

  $ sacctmgr -P show assoc
  Cluster|Account|User|Partition|Share|Priority|GrpJobs|GrpTRES|GrpSubmit|GrpWall|GrpTRESMins|MaxJobs|MaxTRES|MaxTRESPerNode|MaxSubmit|MaxWall|MaxTRESMins|QOS|Def QOS|GrpTRESRunMins
  ledger|root|||1||||||||||300|||normal||
  ledger|root|root||1||||||||||300|||normal||
  ledger|bio|||5|||cpu=4,mem=2G||||3|||300|01:00:00|cpu=9|low,normal|low|
  ledger|bio|daemon||parent|||||||8|||300|01:00:00|cpu=9|low,normal|low|
  ledger|chem|||5|||cpu=6,mem=1G||||3|||300|01:00:00|cpu=9|low,normal|low|
  ledger|chem|daemon||parent|||||||8|||300|01:00:00|cpu=9|low,normal|low|
  ledger|chem|games||1|||||||3|||300|01:00:00|cpu=9|low,normal|low|
  ledger|optics|||1|||||||3|||300|01:00:00|cpu=9|low,normal|low|
  ledger|optics|bin|cpu|1|||||||3|||300|01:00:00|cpu=9|high,low,normal|low|
  ledger|optics|bin|gpu|1|||||||3|||300|01:00:00|cpu=9|high,low,normal|low|
  ledger|optics|sys|cpu|1|||||||3|||300|01:00:00|cpu=9|high,low,normal|low|
  ledger|optics|sys|gpu|1|||||||3|||300|01:00:00|cpu=9|high,low,normal|low|
  ledger|physics|||1|||||||9|||300|||normal||
  ledger|physics|daemon||1|||||||8|||300|||normal||
  ledger|physics|games||1|||||||9|||300|||normal||
  $ sacctmgr show assoc tree format=acc,user,lin%30,parentn,qosraw
  Account                    User                        Lineage ParentName    QOS_RAW  (eol)
  -------------------- ---------- ------------------------------ ---------- ----------  (eol)
  root                                                         /                     1  (eol)
   root                      root                       /0-root/                     1  (eol)
   bio                                                     /bio/       root        1,2  (eol)
    bio                    daemon                 /bio/0-daemon/                   1,2  (eol)
   chem                                                   /chem/       root        1,2  (eol)
    chem                   daemon                /chem/0-daemon/                   1,2  (eol)
    chem                    games                 /chem/0-games/                   1,2  (eol)
    optics                                         /chem/optics/       chem        1,2  (eol)
     optics                   bin        /chem/optics/0-bin/cpu/                 1,2,3  (eol)
     optics                   bin        /chem/optics/0-bin/gpu/                 1,2,3  (eol)
     optics                   sys        /chem/optics/0-sys/cpu/                 1,2,3  (eol)
     optics                   sys        /chem/optics/0-sys/gpu/                 1,2,3  (eol)
   physics                                             /physics/       root          1  (eol)
    physics                daemon             /physics/0-daemon/                     1  (eol)
    physics                 games              /physics/0-games/                     1  (eol)
  $ sacctmgr -P show assoc account=optics withrawqos woplimits format=user,qos
  User|QOS
  |
  bin|+high
  bin|+high
  sys|+high
  sys|+high
  $ sacctmgr show qos mid
        Name   Priority  GraceTime    Preempt   PreemptExemptTime PreemptMode                                    Flags UsageThres UsageFactor       GrpTRES   GrpTRESMins GrpTRESRunMin GrpJobs GrpSubmit     GrpWall       MaxTRES MaxTRESPerNode   MaxTRESMins     MaxWall     MaxTRESPU MaxJobsPU MaxSubmitPU     MaxTRESPA       MaxTRESRunMinsPA       MaxTRESRunMinsPU MaxJobsPA MaxSubmitPA       MinTRES  (eol)
  ---------- ---------- ---------- ---------- ------------------- ----------- ---------------------------------------- ---------- ----------- ------------- ------------- ------------- ------- --------- ----------- ------------- -------------- ------------- ----------- ------------- --------- ----------- ------------- ---------------------- ---------------------- --------- ----------- -------------  (eol)
         mid          5   00:00:00   high,low                          cancel                      DenyOnLimit,NoDecay               2.000000  cpu=4,mem=2G                                                                                                         01:00:00    gres/gpu=1         3                                                                                             5         cpu=1  (eol)
  $ sacctmgr -P show user withcoord
  User|Def Acct|Admin|Coord Accounts
  bin|optics|Operator|
  daemon|physics|Operator|physics
  games|chem|None|
  root|root|Administrator|
  sys|optics|Operator|
  $ sacctmgr -P show user withassoc where account=bio format=user,account
  User|Account
  bin|
  daemon|bio
  games|
  root|
  sys|
  $ sacctmgr -P show account withassoc where user=games format=account,user
  Account|User
  bio|
  chem|games
  optics|
  physics|games
  root|
  $ sacctmgr show wckey
       WCKey    Cluster       User  (eol)
  ---------- ---------- ----------  (eol)
          k1     ledger      games  (eol)
          k2     ledger      games  (eol)
  $ sacctmgr show tres
      Type            Name     ID  (eol)
  -------- --------------- ------  (eol)
       cpu                      1  (eol)
       mem                      2  (eol)
    energy                      3  (eol)
      node                      4  (eol)
   billing                      5  (eol)
        fs            disk      6  (eol)
      vmem                      7  (eol)
     pages                      8  (eol)
      gres             gpu   1001  (eol)
      gres          gpumem   1002  (eol)
      gres         gpuutil   1003  (eol)
  $ sacctmgr --json show qos mid | python3 -c 'import json, sys; print(json.dumps(json.load(sys.stdin)["qos"], sort_keys=True))'
  [{"description": "mid one", "flags": ["DENY_LIMIT", "NO_DECAY"], "id": 4, "limits": {"factor": {"infinite": false, "number": 2.0, "set": true}, "grace_time": 0, "max": {"accruing": {"per": {"account": {"infinite": true, "number": 0, "set": false}, "user": {"infinite": true, "number": 0, "set": false}}}, "active_jobs": {"accruing": {"infinite": true, "number": 0, "set": false}, "count": {"infinite": true, "number": 0, "set": false}}, "jobs": {"active_jobs": {"per": {"account": {"infinite": true, "number": 0, "set": false}, "user": {"infinite": false, "number": 3, "set": true}}}, "count": {"infinite": true, "number": 0, "set": false}, "per": {"account": {"infinite": false, "number": 5, "set": true}, "user": {"infinite": true, "number": 0, "set": false}}}, "tres": {"minutes": {"per": {"account": [], "job": [], "qos": [], "user": []}, "total": []}, "per": {"account": [], "job": [], "node": [], "user": [{"count": 1, "id": 1001, "name": "gpu", "type": "gres"}]}, "total": [{"count": 4, "id": 1, "name": "", "type": "cpu"}, {"count": 2048, "id": 2, "name": "", "type": "mem"}]}, "wall_clock": {"per": {"job": {"infinite": false, "number": 60, "set": true}, "qos": {"infinite": true, "number": 0, "set": false}}}}, "min": {"priority_threshold": {"infinite": true, "number": 0, "set": false}, "tres": {"per": {"job": [{"count": 1, "id": 1, "name": "", "type": "cpu"}]}}}}, "name": "mid", "preempt": {"exempt_time": {"infinite": true, "number": 0, "set": false}, "list": ["low", "high"], "mode": ["CANCEL"]}, "priority": {"infinite": false, "number": 5, "set": true}, "usage_factor": {"infinite": false, "number": 2.0, "set": true}, "usage_threshold": {"infinite": true, "number": 0.0, "set": false}}]
  $ sacctmgr --json show assoc account=bio user=daemon | python3 -c 'import json, sys
  > print(json.dumps(json.load(sys.stdin)["associations"], sort_keys=True))'
  [{"account": "bio", "accounting": [], "cluster": "ledger", "comment": "", "default": {"qos": "low"}, "flags": [], "id": 9, "is_default": false, "lineage": "/bio/0-daemon/", "max": {"jobs": {"accruing": {"infinite": true, "number": 0, "set": false}, "active": {"infinite": false, "number": 8, "set": true}, "per": {"accruing": {"infinite": true, "number": 0, "set": false}, "count": {"infinite": true, "number": 0, "set": false}, "submitted": {"infinite": true, "number": 0, "set": false}, "wall_clock": {"infinite": false, "number": 60, "set": true}}, "total": {"infinite": false, "number": 300, "set": true}}, "per": {"account": {"wall_clock": {"infinite": true, "number": 0, "set": false}}}, "tres": {"group": {"active": [], "minutes": []}, "minutes": {"per": {"job": [{"count": 9, "id": 1, "name": "", "type": "cpu"}]}, "total": []}, "per": {"job": [], "node": []}, "total": []}}, "min": {"priority_threshold": {"infinite": true, "number": 0, "set": false}}, "parent_account": "", "partition": "", "priority": {"infinite": true, "number": 0, "set": false}, "qos": ["normal", "low"], "shares_raw": 2147483647, "user": "daemon"}]
  $ sacctmgr dump ledger file=dump.cfg >/dev/null 2>&1; grep -v "^#\|^Account - 'optics'" dump.cfg
  QOS - 'normal':Description='Normal QOS default'
  QOS - 'low':Description='low':Priority=3
  QOS - 'high':Description='high':Priority=3
  QOS - 'mid':Description='mid one':Flags='DenyOnLimit,NoDecay':GrpTRES=cpu=4,mem=2G:LimitFactor=2.000000:MaxJobsPU=3:MaxSubmitJobsPA=5:MaxTRESPerUser=gres/gpu=1:MaxWallDurationPerJob=60:MinTRESPerJob=cpu=1:Preempt='high,low':PreemptMode='cancel':Priority=5:UsageFactor=2.000000
  Cluster - 'ledger':Fairshare=1:MaxSubmitJobs=300:QOS='normal'
  Parent - 'root'
  User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
  Account - 'bio':Description='some science':Organization='uni':DefaultQOS='low':Fairshare=5:GrpTRES=cpu=4,mem=2G:MaxTRESMinsPerJob=cpu=9:MaxJobs=3:MaxWallDurationPerJob=60:QOS='low,normal'
  Account - 'chem':Description='some science':Organization='uni':DefaultQOS='low':Fairshare=5:GrpTRES=cpu=6,mem=1G:MaxTRESMinsPerJob=cpu=9:MaxJobs=3:MaxWallDurationPerJob=60:QOS='low,normal'
  Account - 'physics':Description='stuff':Organization='physics':Fairshare=1:MaxJobs=9
  Parent - 'bio'
  User - 'daemon':DefaultAccount='physics':AdminLevel='Operator':Coordinator='physics':Fairshare=2147483647:MaxJobs=8
  Parent - 'chem'
  User - 'daemon':DefaultAccount='physics':AdminLevel='Operator':Coordinator='physics':Fairshare=2147483647:MaxJobs=8
  User - 'games':DefaultAccount='chem':DefaultWCKey='k1':WCKeys='k1,k2':Fairshare=1
  Parent - 'optics'
  User - 'bin':Partition='cpu':DefaultAccount='optics':AdminLevel='Operator':Fairshare=1:QOS='+high'
  User - 'bin':Partition='gpu':DefaultAccount='optics':AdminLevel='Operator':Fairshare=1:QOS='+high'
  User - 'sys':Partition='cpu':DefaultAccount='optics':AdminLevel='Operator':Fairshare=1:QOS='+high'
  User - 'sys':Partition='gpu':DefaultAccount='optics':AdminLevel='Operator':Fairshare=1:QOS='+high'
  Parent - 'physics'
  User - 'daemon':DefaultAccount='physics':AdminLevel='Operator':Coordinator='physics':Fairshare=1:MaxJobs=8
  User - 'games':DefaultAccount='chem':DefaultWCKey='k1':WCKeys='k1,k2':Fairshare=1

Licence servers.

  $ sacctmgr -i add resource Name=Mat Count=50 Flags=Absolute ServerType=flexlm
   Adding Resource(s)
    mat@slurmdb
   Settings
    Name           = mat
    Server         = slurmdb
    Description    = mat
    ServerType     = flexlm
    Count          = 50
    Flags          = Absolute
    Type           = Unknown
  $ sacctmgr -i add resource Name=mat Cluster=ledger Allowed=20
   Adding Resource(s)
    mat@slurmdb
     Cluster - ledger	20
   Settings
    Name           = mat
    Server         = slurmdb
    Count          = 50
    LastConsumed   = 0
    Flags          = Absolute
    Type           = License
  $ sacctmgr -i modify resource Name=mat set LastConsumed=40
   Modified server resource ...
    mat@slurmdb
    Cluster - ledger	- mat@slurmdb
  $ sacctmgr show resource withclusters
        Name     Server     Type  Count LastConsumed Allocated ServerType    Cluster  Allowed                Flags  (eol)
  ---------- ---------- -------- ------ ------------ --------- ---------- ---------- -------- --------------------  (eol)
         mat    slurmdb  License     50           40        20     flexlm     ledger       20             Absolute  (eol)
  $ wait_output 'Total=20 Free=10 LastDeficit=10' bash -c 'scontrol -o show licenses | fields Total Free LastDeficit'
  $ sacctmgr -i delete resource Name=mat Cluster=ledger
   Deleting resource(s)...
    Cluster - ledger	- mat@slurmdb

Deleting.

  $ sacctmgr -i delete coordinator Account=physics Names=daemon
   Removing Coordinators with user name
    daemon
   From Account(s)
    physics
   Removed Coordinators (sub accounts not listed)...
    U = daemon    A = physics    (eol)
  $ sacctmgr -i delete user daemon account=bio
   Deleting user associations...
    C = ledger     A = bio        U = daemon    (eol)
  $ first_line sacctmgr -i delete user daemon account=physics
   Error with request: You can not remove the default account of a user
  [1]
  $ sacctmgr -i delete user daemon
   Deleting users...
    daemon
  $ sacctmgr -i delete user daemon
   Nothing deleted
  [1]
  $ sacctmgr -i delete user bin account=optics
   Deleting user associations...
    C = ledger     A = optics     U = bin       P = cpu
    C = ledger     A = optics     U = bin       P = gpu
   Deleting users (No Associations)...
    bin
  $ sacctmgr -i delete account bio
   Deleting accounts...
    bio
  $ sacctmgr -i delete qos mid
   Deleting QOS(s)...
    mid
  $ sacctmgr -i delete user
   No conditions given to remove, not executing.
  [1]
