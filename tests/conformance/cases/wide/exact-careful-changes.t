A change that would end a job at once is refused.

  $ sbatch -Q -t 30 --wrap 'sleep 100'; sbatch -Q -H -t 30 --wrap true; wait_state 1 RUNNING
  $ refused 'decrement larger' scontrol update JobId=1 TimeLimit-=40; squeue -h -j 1 -o %l
  refused
  30:00
  $ refused 'Invalid time' scontrol update JobId=2 Deadline=2020-01-01; squeue -h -j 2 -o %T
  refused
  PENDING

A running job shows its hold. To suspend it twice is no error, and to signal an unknown job is one.

  $ scontrol hold 1; squeue -h -j 1 -o '%T %r'; scontrol release 1; squeue -h -j 1 -o '%T %r'
  RUNNING JobHeldAdmin
  RUNNING None
  $ scontrol update JobId=1 Priority=0; squeue -h -j 1 -o %R | grep -c '^c'
  1
  $ scontrol suspend 1 && scontrol suspend 1 && scontrol resume 1
  $ scancel -s USR1 99
  scancel: error: Kill job error on job id 99: Invalid job id specified
  [1]

A sign before a name lets that one into a reservation or shuts it out, and leaves the others as they are.

  $ scontrol create ReservationName=r StartTime=now Duration=60 Nodes=g1 Users=root,daemon
  Reservation created: r
  $ change() { scontrol update ReservationName=r "$1" >/dev/null 2>&1 || echo refused; scontrol show res r | fields Users Accounts; }
  $ change Users=-daemon; change Users=+bin; change Users=-bin,+daemon; change Users=-bin
  Users=root Accounts=(null)
  Users=root,bin Accounts=(null)
  Users=root,daemon Accounts=(null)
  refused
  Users=root,daemon Accounts=(null)
  $ change Accounts=-a; change Accounts-=b; change Accounts+=a; change Accounts=
  Users=root,daemon Accounts=-a
  Users=root,daemon Accounts=-a,-b
  Users=root,daemon Accounts=-b
  Users=root,daemon Accounts=(null)

It cannot be deleted while a job waits for it.

  $ sbatch -Q -H -p gpu --reservation=r -t 5 --wrap true
  $ first_line scontrol delete ReservationName=r
  delete_reservation ReservationName=r: Requested reservation is in use
  [1]

Its nodes count as idle.

  $ wait_output resv sinfo -h -p gpu -n g1 -o %t; sinfo -h -p gpu -o '%F %C'
  0/2/0/2 0/16/0/16
  $ scancel 3; scontrol delete ReservationName=r

  $ scontrol update PartitionName=cpu Alternate=gpu; scontrol update PartitionName=cpu Alternate=NONE
  $ scontrol show partition cpu | fields Alternate
  Alternate absent
  $ scontrol show licenses absent
  scontrol: error: query "absent" matched zero licenses.
  [1]
  $ scancel --me
