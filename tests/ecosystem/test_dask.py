import pickle
import shutil

import cloudpickle
import dask
import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from dask.base import tokenize
from distributed import Client, LocalCluster
from support import processes

VALUES = np.random.default_rng(0).normal(size=(50, 33, 7))
ROWS = np.zeros(1000, [("a", "i8"), ("x", ">f8"), ("raw", "S3"), ("name", h5py.string_dtype("utf-8", 4))])
ROWS["a"], ROWS["x"], ROWS["raw"], ROWS["name"] = range(1000), VALUES.ravel()[:1000], b"\xff", "é".encode()
FRAME = pd.DataFrame({"a": ROWS["a"], "x": ROWS["x"].astype("f8"), "raw": b"\xff", "name": "é"})


@pytest.fixture
def file(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VALUES, chunks=(4, 10, 3), compression="gzip")
        file.create_dataset("t", data=ROWS, chunks=(64,), compression="gzip")
        file["contiguous"], file["scalar"], file["none"], file["no_rows"] = (
            VALUES,
            3,
            np.zeros((0, 2)),
            ROWS[:0],
        )
    with hs.File(path) as file:
        yield file


@pytest.mark.parametrize("limit", [1, 3000, 20_000, 10**8])
def test_blocks_are_whole_chunks_within_the_limit(file, limit):
    with dask.config.set({"array.chunk-size": limit}):
        array = file["x"].to_dask()
    for sizes, chunk in zip(array.chunks, file["x"].chunks, strict=True):
        assert all(size % chunk == 0 for size in sizes[:-1])
    assert min(limit, VALUES.nbytes) / 2 < np.prod(array.chunksize) * 8 <= max(limit, 4 * 10 * 3 * 8)
    np.testing.assert_array_equal(array, VALUES)


@pytest.mark.parametrize("name", ["contiguous", "scalar", "none", "t"])
def test_other_layouts(file, name):
    with h5py.File(file.filename) as oracle:
        np.testing.assert_array_equal(file[name].to_dask().compute(), oracle[name][()], strict=True)


def test_indexing_and_given_chunks(file):
    array = file["x"].to_dask((25, -1, -1))
    assert array.numblocks == (2, 1, 1)
    np.testing.assert_array_equal(array[::-3, [9, 2, 2], 1], VALUES[::-3, [9, 2, 2], 1])


def names(file):
    frame = file["t"].to_dask_dataframe("x > low", {"low": 0})
    return f"{file['x'].to_dask().name} {frame._name}"


def print_names(path):
    print(names(hs.File(path)), end="")


def test_tokens_are_stable_until_the_file_changes(file, path):
    before = names(file)
    assert before == names(pickle.loads(pickle.dumps(file))) == processes.run(print_names, path)
    assert file["x"].to_dask(10).name != file["x"].to_dask(11).name != file["contiguous"].to_dask(11).name
    assert file["t"].to_dask_dataframe("x > low", {"low": 1})._name not in before
    file.close()
    with hs.File(path, "r+") as writable:
        first = writable["contiguous"].to_dask()
        writable["contiguous"][0] = 1
        assert first.name != writable["contiguous"].to_dask().name
    with hs.File(path) as changed:
        assert set(before.split()).isdisjoint(names(changed).split())


def test_a_token_changes_with_a_write_through_another_handle(file, path):
    file.close()
    with hs.File(path, "r+") as writable, hs.File(path) as reading:
        seen = {tokenize(reading["contiguous"])}
        for value in range(3):
            writable["contiguous"][0] = value
            seen.add(tokenize(reading["contiguous"]))
    assert len(seen) == 4


def test_a_token_changes_with_writes_in_quick_succession(path):
    seen = set()
    for value in range(10):
        with hs.File(path, "a") as file:
            file.require_dataset("x", (1,), "i8")[0] = value
        with hs.File(path) as file:
            seen.add(tokenize(file["x"]))
    assert len(seen) == 10


def test_a_replaced_file_is_not_taken_for_the_open_one(file, path):
    before = file["contiguous"].to_dask(), file["t"].to_dask_dataframe()
    with h5py.File(shutil.copy(path, path.with_name("new.h5")), "r+") as new:
        new["contiguous"][...] = 0
    path.with_name("new.h5").replace(path)
    with hs.File(path) as new:
        assert tokenize(file["contiguous"]) != tokenize(new["contiguous"])
    np.testing.assert_array_equal(before[0], VALUES)
    for collection in (*before, file["contiguous"].to_dask()):
        graph = cloudpickle.loads(cloudpickle.dumps(dict(collection.dask)))
        with pytest.raises(hs.FileChangedError, match="has changed"):
            dask.get(graph, collection.__dask_keys__())


def test_a_frame_keeps_the_values_that_its_variables_had(file):
    wanted = [1]
    frame = file["t"].to_dask_dataframe("a in wanted", {"wanted": wanted})
    wanted.append(2)
    assert frame["a"].compute().tolist() == [1]


@pytest.mark.parametrize("condition", [None, "x > 1", "a < 10", "a < 0"])
def test_frames_equal_a_filter_in_pandas(file, condition):
    expected = FRAME.query(condition) if condition else FRAME
    frame = file["t"].to_dask_dataframe(condition, partition_rows=300)
    assert frame.divisions == (0, 300, 600, 900, 999)
    pd.testing.assert_series_equal(frame.dtypes, FRAME.dtypes)
    pd.testing.assert_frame_equal(frame.compute(), expected)
    pd.testing.assert_frame_equal(frame[["name", "a"]].compute(), expected[["name", "a"]])
    pd.testing.assert_frame_equal(frame[frame.a > 5][["x"]].loc[7:650].compute(), expected.loc[7:650, ["x"]])
    assert len(frame) == len(expected)


def test_only_matching_rows_and_used_columns_reach_pandas(file, monkeypatch):
    seen, read = [], hs.Table.read_coordinates

    def spy(table, rows, columns):
        seen.append((len(rows), columns))
        return read(table, rows, columns=columns)

    monkeypatch.setattr(hs.Table, "read_coordinates", spy)
    assert file["t"].to_dask_dataframe("x > 1")["a"].sum().compute() == ROWS["a"][ROWS["x"] > 1].sum()
    assert seen == [((ROWS["x"] > 1).sum(), ["a"])]


def test_frames_check_their_arguments_at_once(file):
    assert file["no_rows"].to_dask_dataframe(columns=["x"]).compute().shape == (0, 1)
    with pytest.raises(NameError, match="nope"):
        file["t"].to_dask_dataframe("nope > 1")
    with pytest.raises(ValueError, match="positive"):
        file["t"].to_dask_dataframe(partition_rows=0)


def test_a_cluster_of_processes(file):
    import xarray as xr
    from hyperslab._integrations.xarray import HyperslabBackend

    # The scheduler and the workers serve HTTP even without a dashboard, so those ports are pinned too.
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster, Client(cluster):
        np.testing.assert_allclose(file["x"].to_dask((8, 20, 7)).mean(0).compute(), VALUES.mean(0))
        frame = file["t"].to_dask_dataframe("x > low", {"low": 0.5}, partition_rows=128)
        pd.testing.assert_frame_equal(frame.compute(), FRAME[FRAME.x > 0.5])
        with xr.open_dataset(file.filename, engine=HyperslabBackend, chunks={"phony_dim_0": 28}) as dataset:
            np.testing.assert_array_equal(dataset["contiguous"].values, VALUES)
