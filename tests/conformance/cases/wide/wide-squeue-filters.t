squeue chooses by owner and by how long a job has run.

  $ sbatch -Q -J runs --wrap 'sleep 600'; sbatch -Q -J waits -H --wrap true; wait_state 1 RUNNING
  $ squeue -h -o %j --notme
  $ squeue -h -o %j --running-under=5
  runs
  $ squeue -h -o %j --running-over=5
  $ wait_output runs squeue -h -o %j --running-over=0:01
  $ scancel --me; wait_idle
