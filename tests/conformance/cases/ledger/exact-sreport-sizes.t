The layout of sreport's reports, and how those on jobs group the accounts. This needs root.

  $ sacctmgr -i add account physics,other >/dev/null; sacctmgr -i add account optics Parent=physics >/dev/null
  $ sacctmgr -i add user root Account=physics,optics,other WCKeys=k1,k2,k3,k5 >/dev/null; wait_until sbatch --test-only -A other --wrap true
  $ for job in 'optics 1 cpu' 'physics 3 cpu' 'physics 2 cpu' 'other 5 gpu'; do
  >   set -- $job; sbatch -Q -A $1 -n $2 -p $3 --wckey=k$2 -o /dev/null --wrap 'sleep 1.1'
  > done; wait_idle
  $ wait_output 4 bash -c 'sacct -nPX -o State | grep -c COMPLETED'
  $ sizes() { sreport job "$@" PrintJobCount Start=$(date -d yesterday +%F) End=$(date -d '2 days' +%F) | sed '2s/ 2.*//'; }
  $ sizes SizesByAccount
  --------------------------------------------------------------------------------
  Job Sizes
  Units are in number of jobs ran
  --------------------------------------------------------------------------------
    Cluster   Account     0-49 CPUs   50-249 CPUs  250-499 CPUs  500-999 CPUs  >= 1000 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ------------- ------------- ------------- ----------- ------------  (eol)
     ledger      root             4             0             0             0             0           4      100.00%  (eol)
  $ sizes SizesByAccount FlatView Grouping=individual
  --------------------------------------------------------------------------------
  Job Sizes
  Units are in number of jobs ran
  --------------------------------------------------------------------------------
    Cluster   Account        1 CPUs        2 CPUs        3 CPUs        5 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ------------- ------------- ----------- ------------  (eol)
     ledger    optics             1             0             0             0           1       25.00%  (eol)
     ledger     other             0             0             0             1           1       25.00%  (eol)
     ledger   physics             0             1             1             0           2       50.00%  (eol)
  $ sizes SizesByAccount AcctAsParent Grouping=2 | tail -n +5
    Cluster   Account      0-1 CPUs     >= 2 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ----------- ------------  (eol)
     ledger     other             0             1           1       25.00%  (eol)
     ledger   physics             1             2           3       75.00%  (eol)
  $ sizes SizesByAccount AcctAsParent Accounts=physics Grouping=2 | tail -n +5
    Cluster   Account      0-1 CPUs     >= 2 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ----------- ------------  (eol)
     ledger    optics             1             0           1      100.00%  (eol)
  $ sizes SizesByAccount Accounts=physics,other Grouping=2,4 | tail -n +5
    Cluster   Account      0-1 CPUs      2-3 CPUs     >= 4 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ------------- ----------- ------------  (eol)
     ledger     other             0             0             1           1       25.00%  (eol)
     ledger   physics             1             2             0           3       75.00%  (eol)
  $ sizes SizesByWckey Grouping=2
  --------------------------------------------------------------------------------
  Job Sizes by Wckey
  Units are in number of jobs ran
  --------------------------------------------------------------------------------
    Cluster     Wckey      0-1 CPUs     >= 2 CPUs Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ----------- ------------  (eol)
     ledger        k1             1             0           1       25.00%  (eol)
     ledger        k2             0             1           1       25.00%  (eol)
     ledger        k3             0             1           1       25.00%  (eol)
     ledger        k5             0             1           1       25.00%  (eol)
  $ sizes SizesByAccountAndWckey FlatView Grouping=2
  --------------------------------------------------------------------------------
  Job Sizes
  Units are in number of jobs ran
  --------------------------------------------------------------------------------
    Cluster Account                   0-1 CPUs     >= 2 CPUs Total Count % of cluster  (eol)
  --------- -------------------- ------------- ------------- ----------- ------------  (eol)
     ledger optics:k1                        1             0           1       25.00%  (eol)
     ledger other:k5                         0             1           1       25.00%  (eol)
     ledger physics:k2                       0             1           1       25.00%  (eol)
     ledger physics:k3                       0             1           1       25.00%  (eol)

A period with nothing in it still has its heading and titles.

  $ long_ago='Start=2020-01-01 End=2020-02-01'
  $ sreport job SizesByAccount $long_ago -T gres/gpu Grouping=2,8 -t hours
  --------------------------------------------------------------------------------
  Job Sizes 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  TRES type is gres/gpu
  Time reported in Hours
  --------------------------------------------------------------------------------
    Cluster   Account      0-1 TRES      2-7 TRES     >= 8 TRES Total Count % of cluster  (eol)
  --------- --------- ------------- ------------- ------------- ----------- ------------  (eol)
  $ for report in AccountUtilizationByUser aq ua uw wu Utilization; do sreport cluster $report $long_ago; done
  --------------------------------------------------------------------------------
  Cluster/Account/User Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster         Account     Login     Proper Name     Used   Energy  (eol)
  --------- --------------- --------- --------------- -------- --------  (eol)
  --------------------------------------------------------------------------------
  Cluster/Account/QOS Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster         Account          QOS     Used   Energy  (eol)
  --------- --------------- ------------ -------- --------  (eol)
  --------------------------------------------------------------------------------
  Cluster/User/Account Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster     Login     Proper Name         Account     Used   Energy  (eol)
  --------- --------- --------------- --------------- -------- --------  (eol)
  --------------------------------------------------------------------------------
  Cluster/User/WCKey Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster     Login     Proper Name           WCKey     Used  (eol)
  --------- --------- --------------- --------------- --------  (eol)
  --------------------------------------------------------------------------------
  Cluster/WCKey/User Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster           WCKey     Login     Proper Name     Used  (eol)
  --------- --------------- --------- --------------- --------  (eol)
  --------------------------------------------------------------------------------
  Cluster Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster Allocate     Down PLND Dow     Idle  Planned Reported  (eol)
  --------- -------- -------- -------- -------- -------- --------  (eol)
  $ sreport cluster Utilization $long_ago -t minper -T cpu,gres/gpu
  --------------------------------------------------------------------------------
  Cluster Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59
  Usage reported in TRES Minutes/Percentage of Total
  --------------------------------------------------------------------------------
    Cluster      TRES Name         Allocated              Down         PLND Down              Idle           Planned          Reported  (eol)
  --------- -------------- ----------------- ----------------- ----------------- ----------------- ----------------- -----------------  (eol)
  $ sreport user top $long_ago TopCount=3
  --------------------------------------------------------------------------------
  Top 3 Users 2020-01-01T00:00:00 - 2020-01-31T23:59:59 (2678400 secs)
  Usage reported in CPU Minutes
  --------------------------------------------------------------------------------
    Cluster     Login     Proper Name         Account     Used   Energy  (eol)
  --------- --------- --------------- --------------- -------- --------  (eol)
  $ sreport reservation Utilization $long_ago
  --------------------------------------------------------------------------------
  Reservation Utilization 2020-01-01T00:00:00 - 2020-01-31T23:59:59
  Usage reported in TRES Minutes
  --------------------------------------------------------------------------------
    Cluster      Name               Start                 End      TRES Name            Allocated                 Idle  (eol)
  --------- --------- ------------------- ------------------- -------------- -------------------- --------------------  (eol)
