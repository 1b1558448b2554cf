"""A real cluster: two worker processes on loopback."""

import io
import os
import socket

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.cli import main
from tests.large.tables import as_dask_frame, assert_same_profile
from tests.large.test_streaming import save

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

WORKER_BYTES = 2 * 10**9


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=WORKER_BYTES,
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def test_a_data_frame(client, table):
    steps = []
    with distributed.get_task_stream() as stream:
        found = fm.characterize(as_dask_frame(table), "label", progress=lambda *s: steps.append(s))
    assert_same_profile(found, fm.characterize(table, "label"))
    assert len({record["worker"] for record in stream.data}) == 2
    assert len(steps) > 10
    assert steps[-1][0] == steps[-1][1]


def test_plans_fit_a_worker_unless_a_budget_is_set(client, monkeypatch):
    from fastmeta.engine.cluster import Coordinator

    monkeypatch.setattr("fastmeta.backends.host.free_memory", lambda: 100 * WORKER_BYTES)
    assert Coordinator(None, "test", 0).memory_budget() == WORKER_BYTES // 4
    with fm.config_context(memory=WORKER_BYTES):
        assert Coordinator(None, "test", 0).memory_budget() == WORKER_BYTES


def test_a_worker_s_error_reaches_the_caller(client):
    lazy = da.ones((100, 2), chunks=(10, 2)).map_blocks(lambda block: block[1:])
    with pytest.raises(ValueError, match="must not change"):
        fm.characterize(lazy)


@pytest.mark.parametrize("form", ["folder", "csv"])
def test_the_scheduler_option(cluster, small_pieces, table, tmp_path, capsys, monkeypatch, form):
    monkeypatch.chdir(tmp_path)  # Not the workers' folder.
    name = save(table, tmp_path, form).name
    before = cluster.scheduler.n_tasks
    options = ["--target", "label", "--format", "json", "--scheduler", cluster.scheduler_address]
    assert main(["characterize", name, *options]) == 0
    found = fm.Profile.from_json(capsys.readouterr().out)
    assert dict(found) == pytest.approx(dict(fm.characterize(table, "label")), rel=1e-9)
    assert cluster.scheduler.n_tasks > before


@pytest.mark.parametrize("command", ["reduce --standardize", "select --method cfs --output -"])
def test_commands_that_write_rows(cluster, small_pieces, table, tmp_path, capsys, command):
    def written(*options):
        path = str(save(table, tmp_path, "csv"))
        assert main([*command.split(), path, "--target", "label", "--ignore=gappy", *options]) == 0
        return pandas.read_csv(io.StringIO(capsys.readouterr().out))

    pandas, before = pytest.importorskip("pandas"), cluster.scheduler.n_tasks
    found = written("--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > before
    assert len(found) == len(table)
    pandas.testing.assert_frame_equal(found, written(), atol=1e-9)


def test_no_scheduler_at_the_address(table, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("fastmeta.cli.files.CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held but not listening, so nothing else can be there.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert (
            main(["characterize", str(save(table, tmp_path, "csv")), "--scheduler", address]) == 2
        )
    assert "No Dask scheduler answers" in capsys.readouterr().err


def test_a_worker_that_dies_part_way(client, tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 3)), np.arange(6000) // 2500
    readings = tmp_path / "readings"

    def dies_once(block, block_id=None):
        """In the second pass, while the workers hold tallies and box keys."""
        if block_id[0] == 7:
            with readings.open("a") as log:
                log.write(f"{os.getpid()}\n")
            if len(readings.read_text().split()) == 2:
                os._exit(1)
        return block

    lazy = da.from_array(X, (500, 3)).map_blocks(dies_once, meta=X[:0])
    assert_same_profile(fm.characterize(lazy, y), fm.characterize(X, y))
    _, killed, survivor, *_ = readings.read_text().split()
    assert killed != survivor


def test_rankers_and_the_lda_fitness(client, table):
    def results(source):
        scorer = fm.ops.SubsetScorer(source, "label", cv=3, ignore="gappy")
        return *fm.selection.information_gain(source, "label"), *scorer.score(np.tri(5, dtype=bool))

    assert results(as_dask_frame(table)) == pytest.approx(results(table), rel=1e-9)
