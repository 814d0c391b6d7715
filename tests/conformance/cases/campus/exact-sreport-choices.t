What sreport's conditions choose. This needs root, and the user daemon.

  $ chmod a+rx .. && chmod a+rwx .
  $ { sacctmgr -i add qos high; sacctmgr -i add account sci; sacctmgr -i add account phys Parent=sci; } >/dev/null
  $ sacctmgr -i add user root,daemon Account=phys QOS=high,normal >/dev/null
  $ wait_output 2 sh -c 'scontrol show assoc_mgr accounts=phys flags=assoc | grep -c "UserName=[a-z]"'
  $ sbatch -Q -A phys -q high -c8 --wrap 'sleep 1'
  $ setpriv --reuid=daemon --regid="$(id -g daemon)" --clear-groups sbatch -Q -A phys -q normal --wrap 'sleep 1'
  $ wait_output 'COMPLETED COMPLETED' sh -c 'sacct -anPX -j1,2 -o State | xargs'
  $ from=$(date -d '-1 hour' +%FT%H:00:00) to=$(date -d '+1 hour' +%FT%H:00:00)
  $ sacctmgr -i rollup "$from" "$to" >/dev/null 2>&1
  $ report() { sreport -nP -t seconds "$@" Start="$from" End="$to"; }
  $ tree() { report cluster AccountUtilizationByUser "$@"; }
  $ wait_output 2 sh -c "sreport -nP user top Start=$from End=$to | wc -l"
  $ tree Accounts=sci Tree Format=Account,Login
  sci|
   phys|
    phys|daemon
    phys|root
  $ tree Users= Format=Account,Login
  root|
  sci|
  phys|
  $ tree DAEMON Format=Account,Login
  phys|daemon
  $ tree QOS=high Format=Account,Login
  root|
  sci|
  phys|
  phys|root
  $ tree Users=root -T cpu,nosuch,energy Format=TresName
  cpu
  energy
  $ tree Users=root -T ALL Format=TresName | xargs
  cpu mem energy node billing fs/disk vmem pages gres/gpu gres/gpu:a100 gres/gpumem gres/gpuutil
  $ report user top Accounts=sci; report cluster UserUtilizationByAccount Accounts=sci
  $ report user top root TopCount=-1 Format=Login
  root
  $ report cluster Utilization campus Format=Cluster
  campus
  $ report -t hourper user top Users=root Format=Energy
  0(0.00%)

A period that ends in an hour's last minute, or where it starts, takes in that hour.

  $ for end in 09-30T23:59:59 09-30T23:59 09-01; do sreport user top Start=2026-09-01 End=2026-$end | sed -n 2p; done
  Top 10 Users 2026-09-01T00:00:00 - 2026-09-30T23:59:59 (2592000 secs)
  Top 10 Users 2026-09-01T00:00:00 - 2026-09-30T23:59:59 (2592000 secs)
  Top 10 Users 2026-09-01T00:00:00 - 2026-09-01T00:59:59 (3600 secs)
