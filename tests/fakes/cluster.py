from contextlib import contextmanager


@contextmanager
def local_cluster(monkeypatch, gpus):
    """The address of a real Dask cluster on this machine, with a worker for each fake board."""
    monkeypatch.setenv("DASK_DISTRIBUTED__DIAGNOSTICS__NVML", "False")
    from distributed import Nanny, Scheduler, SpecCluster

    local = {"host": "127.0.0.1", "dashboard_address": None}
    workers = {
        gpu: {"cls": Nanny, "options": {**local, "nthreads": 1, "env": {"CUDA_VISIBLE_DEVICES": gpu}}}
        for gpu in gpus
    }
    with SpecCluster(workers, {"cls": Scheduler, "options": local}) as cluster:
        cluster.wait_for_workers(len(gpus))
        yield cluster.scheduler_address
