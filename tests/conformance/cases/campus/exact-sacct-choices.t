Which jobs and steps sacct lists. This needs root.

  $ sacctmgr -i add account art >/dev/null; sacctmgr -i add user root Account=art >/dev/null
  $ wait_output 1 sh -c 'scontrol show assoc_mgr accounts=art flags=assoc | grep -c UserName=root'
  $ ids() { sacct -nP -S now-1hour -o JobID "$@" | xargs; }
  $ sbatch -Q -A art -J one -N2 -t10 --wrap 'srun -N1 -n1 -w a2 sh -c "kill -9 \$\$"; exit 2'
  $ wait_output FAILED sacct -nPX -j1 -o State
  $ sbatch -Q -N2 --wrap 'touch began; sleep 100'
  $ wait_until test -e began
  $ sbatch -Q -N2 --exclusive --wrap true
  $ wait_output PENDING sacct -nPX -j3 -o State
  $ sacct -nP -j1,3 -o JobID,State,ExitCode,Timelimit,TimelimitRaw,NCPUS
  1|FAILED|2:0|00:10:00|10|2
  1.batch|FAILED|2:0|||1
  1.0|CANCELLED|0:9|||1
  3|PENDING|0:0|Partition_Limit|Partition_Limit|0
  $ sacct -nPX -j1 -o Reason; sacct -nP -j1 -o AssocID | uniq
  None
  4
  $ ids -X -A ART --name=ONE -r MAIN -q NORMAL; ids -X -A '"art"'
  1
  1
  $ ids -X -a -u daemon; ids -X -u daemon -a; ids -X -u -1
   (eol)
  1 2 3
  1 2 3
  $ ids -X -i2; ids -X -I0; ids -X -K5
  1 2
  1 2 3
  1 2 3
  $ ids -j1 -N a1; ids -j1 -N a2; ids -j1.extern,1.0
  1 1.batch
  1 1.0
  1.0
  $ sacct -nPX -j1 -o ReqMem --units=GB
  1.95G
  $ sacct -PX -j1 -o ALL | sed -n '1s/.*|//p'; sacct -e | tail -n1 | xargs
  WorkDir
  WCKey WCKeyID WorkDir

With --truncate, every job has a start and an end.

  $ sacct -nP -T -j2,3 -o JobID,Start,End | sed 's/[0-9-]*T[0-9:]*/TIME/g'
  2|TIME|TIME
  2.batch|TIME|TIME
  3|TIME|TIME

A node that a job has given back still finds it.

  $ scancel 3; scontrol update JobId=2 NodeList=a1 >/dev/null
  $ wait_output a1 sh -c 'sacct -nPX -j2 -o NodeList | tail -n1'
  $ ids -X -j2 -N a2
  2

An earlier run is listed if the latest does not match.

  $ sbatch -Q -J again --wrap 'touch again; sleep 100'
  $ wait_until test -e again
  $ scontrol requeuehold "$(squeue -h -n again -o %i)"
  $ wait_output 'again|REQUEUED' sacct -nPX -s RQ -S now-1hour -E now+1hour -o JobName,State

A step that had ended is not among those that run.

  $ sbatch -Q -J steps --wrap 'srun -J first true; srun -J second sleep 100'
  $ wait_output 'steps batch second' sh -c 'sacct -nP -s R --name=steps -o JobName | xargs'
