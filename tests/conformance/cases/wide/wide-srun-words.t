--relative is only for a step, and names its nodes by itself.

  $ srun -r1 true
  srun: fatal: --relative option invalid for job allocation request
  [1]
  $ salloc -Q -N2 srun -r1 -N1 -w c2 true
  srun: error: -r,--relative not allowed with -w,--nodelist or -x,--exclude.
  [1]
  $ salloc -Q -N2 srun -r1 -N1 -n1 printenv SLURMD_NODENAME
  c2

Any number but 0 turns -K on.

  $ srun -Q -K2 true

Failures that are alike can be told once.

  $ SLURM_SRUN_REDUCE_TASK_EXIT_MSG=1 srun -Q -N2 false 2>&1 | grep -c 'exit code 1'
  1

One Ctrl-C says how the tasks are doing.

  $ set -m; srun -n2 sh -c 'touch up$SLURM_PROCID; wait_until test -e go' 2>err & set +m
  $ wait_until test -e up0 -a -e up1; kill -INT $!; wait_until grep -q running err; touch go; wait $!; grep -v 'job [0-9]' err | sed -E 's/=[0-9]+/=ID/'
  srun: interrupt (one more within 1 sec to abort)
  srun: StepId=ID.0 tasks 0-1: running

A reader that has had enough ends the step.

  $ srun -Q yes 2>/dev/null | head -1; wait_idle
  y

A hang-up makes salloc give up its job at once.

  $ rm go; salloc -Q sh -c 'trap "" HUP; kill -HUP $PPID; touch hung; wait_until test -e go' >/dev/null 2>&1 &
  $ wait_until test -e hung; wait_idle; touch go; wait $!
  [1]

sattach can send its input to one task, and cannot join a script.

  $ j=$(sbatch --parsable -n2 -N1 -o out --wrap 'mkfifo in; srun -l sh -c "touch reads\$SLURM_PROCID; head -1" <>in')
  $ wait_until test -e reads0 -a -e reads1; sattach $j.batch
  sattach: error: Cannot be used with extern or batch steps
  [1]
  $ echo first | sattach --input-filter=1 $j.0 >/dev/null & wait_until grep -q first out; echo second >in; wait; wait_idle; sort out
  0: second
  1: first
