import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def square(number):
    import os
    return number * number, os.environ["SLURM_JOB_ID"]


if __name__ == "__main__":
    provider = SlurmProvider("main", nodes_per_block=2, max_blocks=1, launcher=SrunLauncher())
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
    with parsl.load(parsl.Config(executors=[executor])):
        results = [future.result() for future in [square(number) for number in range(10)]]
        print(sum(value for value, _ in results), sorted({job for _, job in results}))
