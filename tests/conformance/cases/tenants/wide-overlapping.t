Whole nodes win over sharing, and the old keys show as the new one.

  $ run() { sbatch --parsable -o /dev/null -t 10 "$@" --wrap 'exec sleep 600'; }
  $ starts() { wait_state "$(run "$@")" RUNNING; }
  $ empty() { scancel --me; wait_idle; }
  $ export WAIT_LIMIT=8
  $ for p in yes force2 excl node user; do scontrol show partition $p | fields Exclusive OverSubscribe; done
  Exclusive=NO OverSubscribe=YES:4
  Exclusive=NO OverSubscribe=FORCE:2
  Exclusive=NODE OverSubscribe=NO
  Exclusive=NODE OverSubscribe=NO
  Exclusive=USER OverSubscribe=FORCE:2

What a job's options and its partition come to.

  $ for o in '' -s --exclusive --exclusive=user -pyes '-pyes -s' -pforce -pexcl -puser; do
  >   scontrol show job "$(run -H $o)" | fields OverSubscribe Exclusive
  > done; empty
  OverSubscribe=NO Exclusive=NO
  OverSubscribe=YES Exclusive=NO
  OverSubscribe=NO Exclusive=NODE
  OverSubscribe=NO Exclusive=USER
  OverSubscribe=OK Exclusive=NO
  OverSubscribe=YES Exclusive=NO
  OverSubscribe=OK Exclusive=NO
  OverSubscribe=NO Exclusive=NODE
  OverSubscribe=OK Exclusive=USER

A node runs jobs that share, or another partition's that do not, and never both.

  $ starts -p force; wait_blocked "$(run -p plain)"; empty
  $ starts -p plain; wait_blocked "$(run -p force)"; empty
  $ starts -p yes -s; starts -p yes; empty

Each partition counts only its own jobs on a CPU.

  $ for p in force force force2 force2; do starts -p $p -n 4; done; wait_blocked "$(run -p force2)"
  $ sinfo -h -p force -o '%C %T'; empty
  4/0/0/4 allocated

FORCE shares even the node of a job that asks for all of it.

  $ starts -p force --exclusive; starts -p force; squeue -h -S i -o '%C %h'; empty
  4 YES
  1 YES

A CPU that is shared counts once against MaxCPUsPerNode.

  $ starts -p capforce -c 4; starts -p capforce -c 4; wait_blocked "$(run -p capforce -c 2)"; empty

A job that is too large for the cap waits, and one that needs whole nodes is refused.

  $ j=$(run -p cap -c 6); wait_output PartitionConfig squeue -h -j "$j" -o %r; empty
  $ refused 'node configuration is not available' sbatch -p cap --exclusive --wrap true
  refused

A partition may hand out sockets, or keep no count of memory.

  $ starts -p sockets; squeue -h -o %C; starts -p nomem --mem=7000; starts -p nomem --mem=7000; empty
  8

Alternates lead on from one closed partition to the next. One that is only down keeps its jobs.

  $ for p in old down old,plain; do squeue -h -j "$(run -H -p $p)" -o %P; done; empty
  yes
  down
  yes,plain
  $ refused 'invalid partition' sbatch -p lost --wrap true
  refused
  $ refused 'partition not available' sbatch -p loop --wrap true
  refused
