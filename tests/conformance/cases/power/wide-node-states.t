The states that scontrol gives a node, and how sinfo chooses by them.

  $ becomes() { wait_output "$2" sinfo -h -p main -n "$1" -o %T; sinfo -h -p main -n "$1" -o "%t %E"; scontrol show node "$1" | fields State; }
  $ stay() { j=$(sbatch --parsable "$@" --wrap "exec sleep 600") && wait_state "$j" RUNNING; }
  $ chosen() { for states; do echo "$states" $(sinfo -h -t "$states" -o %N); done; }
  $ stay -t 5 -w n1; running=$j
  $ j=$(sbatch --parsable -t 5 -c2 -w 'n[1-2]' --wrap true); becomes n2 planned; becomes n1 mixed-
  plnd none
  State=IDLE+PLANNED
  mix- none
  State=MIXED+PLANNED
  $ chosen planned plnd; scancel "$j"; becomes n2 idle
  planned n[1-2]
  plnd n[1-2]
  idle none
  State=IDLE
  $ scontrol update NodeName='n[1-2]' State=FAIL Reason=disk; becomes n1 failing; becomes n2 fail
  failg disk
  State=MIXED+FAIL
  fail disk
  State=IDLE+FAIL
  $ scontrol update NodeName=n3 State=dra 'Reason="in quotes"'; becomes n3 drained
  drain in quotes
  State=IDLE+DRAIN
  $ scontrol update NodeName=n4 State=DOWN Reason=fan
  $ chosen idle alloc mix fail drain drained draining down idle+drain mixed+fail fail,down '~idle' do cloud inval
  idle n[2-3,5-6]
  alloc n1
  mix n1
  fail n[1-2]
  drain n3
  drained n3
  draining
  down n4
  idle+drain n3
  mixed+fail n1
  fail,down n[1-2,4]
  ~idle n[1,4]
  do n4
  cloud
  inval
  $ sinfo -h -R -o '%E %N' | sort
  disk n[1-2]
  fan n4
  in quotes n3
  $ sinfo -t failing
  sinfo: error: Bad state string: "failing"
  sinfo: error: valid states: unknown,down,idle,allocated,mixed,future,drain,drained,draining,no_respond,reserved,planned,blocked,cloud,completing,powering_down,powered_down,power_down,powering_up,power_up,inval,fail,maint,reboot,reboot^,external,dynamic_future,dynamic_norm
  [1]

A node that cannot take a state does not keep the others from it.

  $ first_line scontrol update NodeName='n[4-5]' State=RESUME; becomes n4 idle
  slurm_update error: Invalid node state transition
  idle none
  State=IDLE
  $ scontrol update NodeName=n5 State=SLEEP
  Invalid input: State=SLEEP
  Request aborted
  Valid states are: NoResp DRAIN FAIL FUTURE RESUME POWER_DOWN POWER_UP UNDRAIN
  Not all states are valid given a node's prior state
  [1]
  $ scontrol update NodeName=n5 Colour=red
  Update of this parameter is not supported: Colour=red
  Request aborted
  [1]
  $ scontrol update NodeName=n5 Weight=heavy
  scontrol: error: Invalid value Weight=heavy for Weight
  [1]
  $ scontrol update NodeName=n5 ResumeAfter=60
  You can only specify a resume time when DOWNING or DRAINING a node. Request denied
  [1]
  $ scontrol update NodeName=n5
  No changes specified
  [1]
  $ scontrol update NodeName=n5 State=FUTURE; sinfo -h -p main -t idle -o %N
  n[2-4,6]
  $ scontrol update NodeName=n5 State=RESUME; becomes n5 idle
  idle none
  State=IDLE

Notes and features.

  $ scontrol update NodeName=pair Extra=rack7 InstanceId='i-[10-11]' InstanceType=small
  $ scontrol show node 'n[5-6]' | fields Extra InstanceId InstanceType
  Extra=rack7 InstanceId=i-10 InstanceType=small
  Extra=rack7 InstanceId=i-11 InstanceType=small
  $ first_line scontrol update NodeName=pair InstanceId=a,b,c
  slurm_update error: Invalid node name specified
  [1]
  $ scontrol update NodeName=n5 ActiveFeatures=a; sinfo -h -p main -n n5 -o '%f %b'
  a,b a
  $ first_line scontrol update NodeName=n5 ActiveFeatures=z
  slurm_update error: Active features not subset of available features
  [1]
  $ scontrol update NodeName=n5 AvailableFeatures=a,b,c; sinfo -h -p main -n n5 -o '%f %b'
  a,b,c a,b,c
  $ scancel "$running"; wait_idle
