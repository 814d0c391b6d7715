What may be done to one component of a heterogeneous job, and what only to the whole.

  $ export WAIT_LIMIT=15; printf '#!/bin/sh\nexec sleep 600\n' >idle.sh
  $ states() { squeue -h -t all -S i -j "$j" -o %T | xargs; }; export -f states
  $ export j=$(sbatch --parsable -H -n1 : -n1 idle.sh)
  $ first_line scancel "$j+1" || echo failed
  scancel: error: Kill job error on job id 1+1: Operation not permitted on individual component of heterogeneous job
  failed
  $ first_line scancel "$((j + 1))" || echo failed
  scancel: error: Kill job error on job id 2: Operation not permitted on individual component of heterogeneous job
  failed
  $ scontrol update JobId="$j" TimeLimit=7; scontrol update JobId="$j+0" TimeLimit=8; squeue -h -S i -o %l
  8:00
  7:00
  $ scontrol show job "$j+5"
  Job 1+5 not found
  [1]
  $ squeue -h -S i -O JobID:3,JobArrayID:4,ArrayJobID:1
  1  1+0 1
  2  1+1 2
  $ squeue --json | python3 -c 'import json, sys
  > for job in json.load(sys.stdin)["jobs"]:
  >     print(job["het_job_id"]["number"], job["het_job_offset"]["number"], job["het_job_id_set"])' | sort
  1 0 1-2
  1 1 1-2

Each component gets a node of its own.

  $ scontrol release "$j"; wait_output 'RUNNING RUNNING' bash -c states
  $ squeue -h -o %N | sort
  c1
  c2
  $ wait_output "$j.batch" squeue -h -s -o %i

  $ first_line scontrol suspend "$j+1"
  Operation not permitted on individual component of heterogeneous job for job 1+1
  [1]
  $ first_line scontrol suspend "$((j + 1))"
  Operation not permitted on individual component of heterogeneous job for job 2
  [1]
  $ first_line scontrol suspend "$j+0"
  Operation not permitted on individual component of heterogeneous job for job 1+0
  [1]
  $ scontrol suspend "$j"; states
  SUSPENDED SUSPENDED
  $ first_line scontrol resume "$j+1"
  Operation not permitted on individual component of heterogeneous job for job 1+1
  [1]
  $ scontrol resume "$j"; states
  RUNNING RUNNING
  $ first_line scontrol requeue "$j+1"
  Invalid job id specified for job 1+1
  [1]
  $ first_line scontrol requeue "$((j + 1))"
  Job not heterogeneous job leader for job 2
  [1]

A requeue brings back a component that had been cancelled. The first component takes the others with it.

  $ scancel "$j+1"; wait_output 'RUNNING CANCELLED' bash -c states
  $ scontrol requeuehold "$j"; wait_output 'PENDING PENDING' bash -c states
  $ scontrol release "$j"; wait_output 'RUNNING RUNNING' bash -c states
  $ scancel "$j+0"; wait_output 'CANCELLED CANCELLED' bash -c states

The script's status is that of every component.

  $ j=$(sbatch --parsable -n1 : -n1 --wrap 'exit 3'); wait_output 'FAILED FAILED' bash -c states
  $ scontrol show job "$j" | fields Reason ExitCode
  Reason=NonZeroExitCode ExitCode=3:0
  Reason=NonZeroExitCode ExitCode=3:0

  $ sbatch --test-only -n1 : -n2 idle.sh 2>&1 | sed -E 's/Job [0-9]+ to start at [^ ]+/Job N to start/'
  sbatch: Job N to start using 3 processors on c[1-2]
  $ sbatch -n1 : -L solver idle.sh 2>&1 | head -2
  sbatch: error: 1: license request allowed only on leader job
  sbatch: error: Batch job submission failed: Invalid license specification
  $ first_line sbatch -n1 : --array=1-2 idle.sh
  sbatch: error: Batch job submission failed: Invalid job array specification
  [1]
