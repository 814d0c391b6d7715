import os
import signal
import sys

import submitit


def square(number):
    return number * number, len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))


def fail():
    raise ValueError("meant to fail")


class Training:
    """Its first run lasts until the warning of the time limit comes."""

    checkpoints = 0

    def __call__(self):
        while not self.checkpoints:
            signal.pause()
        return f"resumed after {self.checkpoints} checkpoint, restart {os.environ['SLURM_RESTART_COUNT']}"

    def checkpoint(self):
        self.checkpoints += 1
        return submitit.helpers.DelayedSubmission(self)


executor = submitit.AutoExecutor(folder="logs/%j", cluster="slurm")
executor.update_parameters(timeout_min=1, gpus_per_node=1, slurm_array_parallelism=2, slurm_signal_delay_s=45)
if sys.argv[1] == "array":
    print([job.result() for job in executor.map_array(square, range(4))])
elif sys.argv[1] == "failure":
    error = executor.submit(fail).exception()
    print(type(error).__name__, "meant to fail" in str(error))
else:
    print(executor.submit(Training()).result())
