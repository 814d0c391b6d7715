sacct writes evenly spaced tasks as squeue does, and has no file for errors that go with the output.

  $ sbatch -Q -b now+1day -a 1-13:2 --wrap true; wait_output '1_[1-13:2]' sacct -nPX -j 1 -o JobID
  $ sacct --json -j 1 | tr -d ' ,' | grep stderr_expanded | uniq
  "stderr_expanded":""
  $ sprio -nl -p gpu
            JOBID PARTITION     USER  ACCOUNT PRIORITY   AGE        ASSOC      FAIRSHARE  JOBSIZE    PARTITION  QOSNAME    QOS        TRES                 (eol)
  $ scancel --me
