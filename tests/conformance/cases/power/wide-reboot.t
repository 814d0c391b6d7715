A reboot waits for the node's jobs, so none happens here.

  $ becomes() { wait_output "$2" sinfo -h -p main -n "$1" -o %T; sinfo -h -p main -n "$1" -o "%t %E"; scontrol show node "$1" | fields State; }
  $ stay() { j=$(sbatch --parsable "$@" --wrap "exec sleep 600") && wait_state "$j" RUNNING; }
  $ stay -N4 -c2 -w 'n[1-4]'
  $ scontrol reboot n1; becomes n1 allocated@
  alloc@ reboot requested
  State=ALLOCATED+REBOOT_REQUESTED
  $ scontrol reboot ASAP n2; becomes n2 draining@
  drng@ Reboot ASAP
  State=ALLOCATED+DRAIN+REBOOT_REQUESTED
  $ scontrol reboot asap nextstate=down reason=kernel n3; becomes n3 draining@
  drng@ kernel
  State=ALLOCATED+DRAIN+REBOOT_REQUESTED
  $ scontrol reboot nextstate=resume n4; becomes n4 allocated@
  alloc@ reboot requested
  State=ALLOCATED+REBOOT_REQUESTED
  $ scontrol show node 'n[1-4]' | fields NextState
  NextState absent
  NextState=UNDRAIN
  NextState=DOWN
  NextState=RESUME
  $ sinfo -h -t reboot_requested -o %N; sinfo -h -R -o '%E %N' | sort
  n[1-4]
  Reboot ASAP n2
  kernel n3
  $ scontrol reboot n1
  scontrol: error: Skipping reboot of nodes n1 due to current node state.

To cancel it undoes its drain and its reason.

  $ scontrol cancel_reboot 'n[1-2]'; becomes n1 allocated; becomes n2 allocated
  alloc none
  State=ALLOCATED
  alloc none
  State=ALLOCATED
  $ scontrol update NodeName=n4 State=CANCEL_REBOOT; becomes n4 allocated
  alloc none
  State=ALLOCATED
  $ first_line scontrol cancel_reboot n1
  slurm_update error: Invalid node state transition
  [1]
  $ scontrol cancel_reboot n3

What is refused.

  $ scontrol reboot
  Missing node list. Specify ALL|<NodeList> (no-eol)
  [1]
  $ scontrol reboot n9
  scontrol_reboot_nodes error:Invalid node name specified
  [1]
  $ scontrol reboot n1 n2
  Multiple node lists specified
  [1]
  $ scontrol reboot nextstate=up n1
  Invalid state: up
   Valid states: DOWN, RESUME
  [1]
  $ scontrol cancel_reboot
  missing argument for keyword:cancel_reboot
  [1]
  $ scancel "$j"; wait_idle
