import os

from dask.distributed import Client
from dask_jobqueue import SLURMCluster

if __name__ == "__main__":
    scheduler = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with SLURMCluster(cores=1, memory="1GB", queue="main", scheduler_options=scheduler, log_directory="logs",
                      worker_extra_args=["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]) as cluster:
        cluster.scale(jobs=2)
        with Client(cluster) as client:
            client.wait_for_workers(2)
            total = sum(client.gather(client.map(lambda number: number * number, range(10))))
            print(total, sorted(client.run(lambda: os.environ["SLURM_JOB_ID"]).values()))
