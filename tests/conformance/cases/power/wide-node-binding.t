A node's CpuBind is changed in place, and salloc says what it waits for.

  $ scontrol update NodeName=n2 CpuBind=socket; scontrol show node n2 | fields CpuBind
  CpuBind=sockets
  $ scontrol update NodeName=n2 CpuBind=ldom; scontrol show node n2 | fields CpuBind
  CpuBind=ldoms
  $ scontrol update NodeName=n2 CpuBind=none; scontrol show node n2 | fields CpuBind
  CpuBind=none
  $ scontrol update NodeName=n2 CpuBind=off; scontrol show node n2 | fields CpuBind
  CpuBind absent
  $ scontrol update NodeName=n2 CpuBind=bad 2>/dev/null
  [1]
  $ scontrol show node n2 | grep -c '^   BootTime=2.* SlurmdStartTime=2'
  1
  $ scontrol power down n1; wait_output idle% sinfo -h -p main -n n1 -o %T
  $ scontrol update NodeName=n1 State=RESUME; wait_output idle~ sinfo -h -p main -n n1 -o %T
  $ : >said; salloc -w n1 true 2>>said & wait_output 2 grep -c . said; sed 's/[0-9][0-9]*$/N/' said; kill $!; wait; wait_idle
  salloc: Granted job allocation N
  salloc: Waiting for resource configuration
