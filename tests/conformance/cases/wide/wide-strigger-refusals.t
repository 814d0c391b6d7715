What strigger refuses, and how it lists each kind of trigger.

  $ printf '#!/bin/sh\n' >alert; chmod +x alert; alert=--program=$PWD/alert
  $ strigger
  strigger: error: You must use exactly one of the following options: --set, --get or --clear
  [1]
  $ strigger --set "$alert"
  strigger: error: You must specify a trigger
  [1]
  $ strigger --set --down
  strigger: error: You must specify a --program value
  [1]
  $ strigger --set --fini "$alert"
  strigger: error: You must specify a --jobid value
  [1]
  $ strigger --set --down --program=alert
  strigger: error: The --program value must start with "/"
  [1]
  $ strigger --set --down --program=/nowhere
  strigger: error: Invalid --program value, file not found
  [1]
  $ strigger --set --down --program=/
  strigger: error: Invalid --program value, not regular file
  [1]
  $ strigger --set --down --offset=99999 "$alert"
  strigger: error: The --offset parameter must be between +/-32000
  [1]
  $ strigger --set --down --flags=often "$alert"
  strigger: error: Invalid flags often
  [1]
  $ strigger --set --down --node=z9 "$alert"
  slurm_set_trigger: Invalid node name specified
  [1]
  $ strigger --clear
  strigger: error: You must specify a --id, --jobid, or --user to clear
  [1]
  $ strigger --clear --id=99
  slurm_clear_trigger: No such process
  [1]
  $ strigger --clear --id=99 --quiet

  $ strigger --set --down "$alert"; strigger --set --down "$alert"
  slurm_set_trigger: Duplicate event trigger
  [1]
  $ strigger --set --down --up "$alert"; strigger --set --node='c[1-2]' --fail --flags=perm "$alert with words"
  $ strigger --set --idle --offset=600 "$alert"; strigger --set --burst_buffer "$alert"
  $ for letter in a g h; do strigger --set -$letter "$alert"; done
  $ strigger --get | sed "s|$PWD|.|; s|$(printf %-8s "$(id -un)")|(caller)|"
  TRIG_ID RES_TYPE   RES_ID TYPE                                OFFSET USER     FLAGS PROGRAM
        1 node            * down                                     0 (caller)       ./alert
        2 node            * unknown                                  0 (caller)       ./alert
        3 node       c[1-2] fail                                     0 (caller) PERM  ./alert with words
        4 node            * idle                                   600 (caller)       ./alert
        5 other      (null) burst_buffer                             0 (caller)       ./alert
        6 slurmctld       * primary_slurmctld_failure                0 (caller)       ./alert
        7 slurmdbd        * primary_slurmdbd_failure                 0 (caller)       ./alert
        8 database        * primary_database_failure                 0 (caller)       ./alert
  $ strigger --get --noheader --node | wc -l; strigger --get --up
  4
  $ strigger --clear --user="$(id -un)"; strigger --get
