A job with a list of QOS shows the list while it waits, and then the QOS that it runs under.

  $ sacctmgr -i add qos small Priority=10 MaxTRESPerUser=gres/gpu=1 > /dev/null
  $ sacctmgr -i add qos scavenge,closed Priority=1 > /dev/null
  $ sacctmgr -i modify user $USER set QOS+=small,scavenge > /dev/null
  $ wait_until sbatch --test-only --qos=scavenge --wrap true
  $ run() { sbatch --parsable -o /dev/null -t 10 -p gpu "$@" --wrap 'exec sleep 600'; }
  $ a=$(run -G 1 -q scavenge,small); wait_state "$a" RUNNING
  $ b=$(run -G 1 -q scavenge,small); wait_state "$b" RUNNING
  $ c=$(run -G 4 -q scavenge,small); wait_blocked "$c"
  $ squeue -h -S i -o '%q %t'
  small R
  scavenge R
  scavenge,small PD
  $ wait_output scavenge sacct -nXP -j "$b" -o qos
  $ sprio -h -j "$c" -o %n | sort
  scavenge
  small

It has the choice again after a requeue, until the list is changed.

  $ scontrol requeuehold "$b"; wait_state "$b" PENDING; squeue -h -j "$b" -o %q
  scavenge,small
  $ scontrol update job "$b" QOS=small; squeue -h -j "$b" -o %q
  small
  $ scontrol update job "$b" QOS=normal,small; squeue -h -j "$b" -o %q
  normal,small
  $ scancel --me; wait_idle

The user must have every QOS of the list, and the partition need take only one.

  $ refused 'invalid qos' sbatch -q small,closed --wrap true
  refused
  $ scontrol update partition=gpu AllowQos=scavenge
  $ batch_output -p gpu -q small,scavenge --wrap 'show_env SLURM_JOB_QOS'
  SLURM_JOB_QOS=scavenge
