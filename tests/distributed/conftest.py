import pytest


@pytest.fixture(scope="session")
def client():
    """A real cluster on this machine: two worker processes. It is the default only within `on_cluster`."""
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(autouse=True)
def on_cluster(client):
    import dask

    with dask.config.set(scheduler=client), client.as_current():
        yield
