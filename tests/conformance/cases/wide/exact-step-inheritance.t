What a job and its steps take from their caller.

  $ export A=own; echo 'echo "$A/$B/$SLURM_EXPORT_ENV"' >e.sh
  $ srun -Q --export=ALL,A=listed,B=listed sh e.sh
  own/listed/
  $ srun -Q --export='A={"k":1},B="x,y"' /bin/sh e.sh
  {"k":1}/"x,y"/
  $ srun -Q --export='"B=x,y"' /bin/sh e.sh
  /x,y/
  $ batch_output --export=ALL,A=listed --wrap 'sh e.sh; A=changed srun sh e.sh'
  listed//ALL,A=listed
  changed//ALL,A=listed
  $ batch_output --export=ALL --wrap 'sh e.sh'
  own//

A job that is no array keeps the caller's index, and a script may change some variables for its steps.

  $ SLURM_ARRAY_TASK_ID=7 batch_output --wrap 'srun show_env SLURM_ARRAY_TASK_ID'
  SLURM_ARRAY_TASK_ID=7
  $ sbatch -Q -a 1 -o steps --wrap 'SLURM_ARRAY_TASK_ID=7 SLURM_JOB_NAME=bash SLURM_SUBMIT_DIR=/elsewhere \
  >   srun show_env SLURM_ARRAY_TASK_ID SLURM_JOB_NAME SLURM_SUBMIT_DIR
  >   srun -J step --mpi=pmi2 show_env SLURM_JOB_NAME SLURM_MPI_TYPE
  >   sbatch -Q -o later --wrap "show_env SLURM_ARRAY_TASK_ID"'; wait_idle; cat steps later
  SLURM_ARRAY_TASK_ID=7 SLURM_JOB_NAME=bash SLURM_SUBMIT_DIR=/elsewhere
  SLURM_JOB_NAME=step SLURM_MPI_TYPE=pmi2
  SLURM_ARRAY_TASK_ID=1

--chdir moves the tasks, and so the files that they open, but not those of srun.

  $ mkdir sub; echo here >in; echo there >sub/in
  $ srun -Q -D sub -i in -o 'out-%a%' cat; srun -Q -D sub -o 'task-%t' cat in; grep . out-* sub/task-*
  out-0:here
  sub/task-0:there

A prolog that fails keeps the step from doing its work.

  $ srun -Q --prolog=/bin/false sh -c 'sleep 20 && echo worked' 2>/dev/null || echo failed
  failed

-Q leaves only the errors, and salloc names the nodes.

  $ srun -Q -K -n2 sh -c '[ $SLURM_PROCID = 0 ] || exec sleep 600; exit 3' 2>&1 | sed '/error:/d'
  $ wait_idle; salloc -w c2 true 2>&1 | grep ready
  salloc: Nodes c2 are ready for job
