"""A forest on a real local Dask cluster of two workers. `make dask` runs this."""

import joblib
import numpy as np
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import clone

from jaxtree import RandomForestClassifier
from tests.forests.helpers import assert_same_forest
from tests.support.tables import MIXED, make_table

ROWS = 100_000


class CountReceivedBytes(WorkerPlugin):
    """All that reaches a worker's process, from the client, the scheduler or the other worker."""

    def setup(self, worker):
        from distributed.comm import tcp

        read, worker.received = tcp.from_frames, 0

        async def counting(frames, *arguments, **keywords):
            worker.received += sum(memoryview(frame).nbytes for frame in frames)
            return await read(frames, *arguments, **keywords)

        tcp.from_frames = counting


def test_two_workers_grow_the_same_forest_and_each_gets_the_table_once():
    X, y, _ = make_table(0, ROWS, MIXED * 4, 3)
    model = RandomForestClassifier(13, max_depth=5).fit(X, y)
    table_bytes = np.dtype(float).itemsize * X.size
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        client.register_plugin(CountReceivedBytes())
        with joblib.parallel_config("dask"):
            assert_same_forest(clone(model).fit(X, y), model)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
        received = client.run(lambda dask_worker: dask_worker.received)
    assert sum(done.values()) == 4
    assert min(done.values()) > 0
    assert [round(each / table_bytes) for each in received.values()] == [1, 1]
