Switching nodes off and on by hand. The stand-in wakes no node.

  $ becomes() { wait_output "$2" sinfo -h -p main -n "$1" -o %T; sinfo -h -p main -n "$1" -o "%t %E"; scontrol show node "$1" | fields State; }
  $ stay() { j=$(sbatch --parsable "$@" --wrap "exec sleep 600") && wait_state "$j" RUNNING; }
  $ scontrol show config | grep -E '^(Suspend|Resume)(Rate|Time)'
  ResumeRate              = 300 nodes/min
  ResumeTimeout           = 600 sec
  SuspendRate             = 60 nodes/min
  SuspendTime             = 3600 sec
  SuspendTimeout          = 600 sec
  $ scontrol show partition slow | grep -o 'ResumeTimeout.*'
  ResumeTimeout=GLOBAL SuspendTimeout=GLOBAL SuspendTime=INFINITE PowerDownOnIdle=NO
  $ scontrol show node 'n[4-6]' | fields NodeName SuspendTime
  NodeName=n4 SuspendTime=3600
  NodeName=n5 SuspendTime=INFINITE
  NodeName=n6 SuspendTime=7200

RESUME ends the wait for SuspendTimeout.

  $ scontrol power down n1; becomes n1 idle%
  idle% none
  State=IDLE+POWERING_DOWN
  $ scontrol update NodeName=n1 State=RESUME; becomes n1 idle~
  idle~ none
  State=IDLE+POWERED_DOWN
  $ first_line scontrol update NodeName=n1 State=RESUME
  slurm_update error: Invalid node state transition
  [1]

A job is given a node that is off only if it must be.

  $ stay -N5; squeue -h -o %N; scancel "$j"; wait_idle
  n[2-6]
  $ j=$(sbatch --parsable -c2 -w n1 --wrap true); becomes n1 allocated#
  alloc# none
  State=ALLOCATED+NOT_RESPONDING+POWERING_UP
  $ squeue -h -o '%T %t %r %R'; squeue -h -t CF -o %N; squeue -h -t R -o %N
  CONFIGURING CF None n1
  n1
  $ sinfo -h -t powering_up -o %N; sinfo -h -d -o %N
  n1
  n1
  $ scancel "$j"; wait_idle; scontrol show node n1 | fields State
  State=IDLE+NOT_RESPONDING+POWERING_UP

A node that has jobs goes off after them.

  $ stay -c2 -w n2; scontrol update NodeName=n2 State=POWER_DOWN; becomes n2 'allocated!'
  alloc! none
  State=ALLOCATED+POWER_DOWN
  $ scontrol power down asap n2 reason=dust; becomes n2 'draining!'
  drng! dust
  State=ALLOCATED+DRAIN+POWER_DOWN
  $ scancel "$j"; wait_output n2 sinfo -h -t powering_down -o %N; scontrol show node n2 | fields State Reason
  State=IDLE+POWERING_DOWN Reason=dust
  $ scontrol update NodeName=n3 State=DOWN Reason=fan; scontrol power down n3 action=other; becomes n3 down%
  down% fan
  State=DOWN+POWERING_DOWN
  $ scontrol power down pair; wait_output 'n[2-3,5-6]' sinfo -h -t powering_down -o %N

What is refused.

  $ scontrol power up
  too few arguments for keyword:power
  [1]
  $ scontrol power sideways n4
  unexpected argument: 'sideways'
  [1]
  $ scontrol power up asap n4
  The 'asap' argument is not valid for power up requests
  [1]
  $ scontrol power up n4 reason=x
  Reason only allowed for scontrol power down operation
  [1]
  $ scontrol power down n4 n5
  invalid argument: 'n5'
  [1]
  $ scontrol power down n9
  scontrol_power_nodes error:Invalid node name specified
  [1]
  $ scontrol power down n4 action=none
  scontrol_power_nodes error:Invalid power action
  [1]

The exclusions can be changed.

  $ for change in 'Nodes=n[1-2]' Nodes+=n4 Nodes-=n1 Parts=main Parts+=slow States=down,drain States-=down Nodes=; do
  >   scontrol update "SuspendExc$change"; scontrol show config | awk '/^SuspendExc/ { print $3 }' | xargs
  > done
  n[1-2] (null) (null)
  n[1-2,4] (null) (null)
  n[2,4] (null) (null)
  n[2,4] main (null)
  n[2,4] main,slow (null)
  n[2,4] main,slow down,drain
  n[2,4] main,slow drain
  (null) main,slow drain
