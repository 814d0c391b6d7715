With MpiParams=ports, a step is given ports that no other step on its nodes has.

  $ cat >ports <<'END'
  > #!/bin/sh
  > test $SLURM_PROCID = 0 && echo "$SLURM_STEP_RESV_PORTS" | tr ',' '\n' | awk -F- 'NF { for (p = $1; p <= $NF; p++) print p }'
  > true
  > END
  $ chmod +x ports
  $ srun -Q --resv-ports=3 ./ports | grep -c '^2200[0-9]$'
  3
  $ SLURM_RESV_PORTS=4 srun -Q ./ports | wc -l
  4
  $ srun -Q --resv-ports=0 ./ports | wc -l
  0

With no count, it has one for each task on its fullest node, and one more.

  $ srun -Q -N2 --ntasks-per-node=2 ./ports | wc -l
  3

Steps side by side have different ports, whichever jobs they are in.

  $ for i in 1 2; do srun -Q -w c1 --resv-ports=5 sh -c "./ports >p$i; wait_until test -e go" & done
  $ wait_until test -s p1 -a -s p2; touch go; wait; sort -u p1 p2 | wc -l
  10

  $ salloc -Q srun --resv-ports=11 true 2>&1 | sed -E 's/job [0-9]+/job ID/'
  srun: error: Unable to create step for job ID: Requires more ports than can be reserved
  $ srun --resv-ports=x true 2>/dev/null
  [1]
