A copy whose name is not absolute goes into DestDir.

  $ dest=$(scontrol show config | sed -n 's/^BcastParameters.*DestDir=//p'); cp /bin/echo say; mkdir far
  $ salloc -Q sbcast say copy; "$dest/copy" hello
  hello
  $ srun -Q --bcast sh -c 'echo $0' | sed -E "s,$dest,DEST,; s/[0-9]+\.0.*/ID/"
  DEST/slurm_bcast_ID

A folder gets a name of the step's own.

  $ srun -Q --bcast=$PWD/far/ sh -c 'echo $0' | sed -E "s,$PWD,HERE,; s/[0-9]+\.0.*/ID/"
  HERE/far/slurm_bcast_ID

--send-libs copies the libraries too, other than the system's.

  $ LD_LIBRARY_PATH=/old srun -Q --bcast=$PWD/far/a --send-libs sh -c 'echo $LD_LIBRARY_PATH' | sed "s,$PWD,HERE,"; ls far/a_libs
  HERE/far/a_libs:/old
  $ srun -Q --bcast=$PWD/far/b --send-libs --bcast-exclude=NONE true; ls far/b_libs | grep libc
  libc.so.6
  $ salloc -Q sbcast --send-libs --exclude=NONE say $PWD/far/c; stat -c %a far/c_libs; ls far/c_libs | grep libc
  700
  libc.so.6
  $ salloc -Q sbcast --send-libs=no say $PWD/far/d; ls -d far/d*
  far/d
  $ echo text >note; salloc -Q sbcast --send-libs note $PWD/far/e 2>/dev/null; echo $?; cat far/e
  0
  text

LaunchParameters has srun look for the program first, and changes what --exclusive means.

  $ srun nosuch
  srun: fatal: Can not execute nosuch
  [1]
  $ srun -Q --exclusive -n1 printenv SLURM_CPUS_ON_NODE
  4
  $ srun -Q --exclusive --exact -n1 printenv SLURM_CPUS_ON_NODE
  1
