"""Scans of every layout, with every argument."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.tables import LAYOUTS, Conditions, assert_same_rows, random_rows

NESTED = [("n", "i2"), ("info", [("half", "f4"), ("name", "S2")]), ("pair", "i1", 2)]
SLICES = [
    np.s_[:],
    np.s_[1234:-777],
    np.s_[5::3],
    np.s_[::4001],
    np.s_[-5:],
    np.s_[9:2],
    np.s_[: 10**30 : 10**30],
]


def check_queries(table, rows, random, count):
    conditions = Conditions(random, rows)
    for span in itertools.islice(itertools.cycle(SLICES), count):
        text, mask = conditions.condition(2)
        limit = conditions.pick([None, None, 0, 1, 3000])
        numbers = np.arange(len(rows))[span][mask[span]][:limit]
        keywords = {"start": span.start, "stop": span.stop, "step": span.step, "limit": limit}
        assert_same_rows(table.get_where_list(text, **keywords), numbers)
        assert table.count_where(text, **keywords) == len(numbers)
        assert_same_rows(table.read_where(text, **keywords), rows[numbers])
        assert_same_rows(
            np.concatenate([rows[:0], *table.where(text, **keywords).batches()], dtype=rows.dtype),
            rows[numbers],
        )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("threads", [1, 3])
def test_queries_equal_numpy_through_appends_and_edits(path, configure, layout, threads):
    configure(threads=threads)
    random = np.random.default_rng(threads)
    rows = random_rows(random, 30_000)
    with hs.File(path, "w") as file:
        table = file.create_table("t", rows[:20_000], **LAYOUTS[layout])
        table.append(rows[20_000:])
        table[4990:5100] = rows[4990:5100] = random_rows(random, 110)
        check_queries(table, rows, random, 7)
    with hs.File(path) as file:
        check_queries(file["t"], rows, random, 14)


@pytest.mark.parametrize("options", [{}, {"chunks": (999,), "compression": "gzip", "shuffle": True}])
def test_any_compound_dataset_of_h5py_is_a_table(path, options):
    random = np.random.default_rng(0)
    rows = random_rows(random, 20_000)
    with h5py.File(path, "w") as file:
        file.create_dataset("t", data=rows, **options)
        file["grid"], file["one"], file["complex"] = rows[:4].reshape(2, 2), rows[0], np.ones(3, complex)
    with hs.File(path) as file:
        assert [name for name in file if isinstance(file[name], hs.Table)] == ["t"]
        check_queries(pickle.loads(pickle.dumps(file["t"])), rows, random, 14)


def test_a_virtual_table_shows_the_last_of_overlapping_sources(path):
    rows = np.rec.fromarrays([np.arange(10)], names="n").view(np.ndarray)
    with h5py.File(path, "w") as file:
        source = h5py.VirtualSource(file.create_dataset("source", data=rows))
        layout = h5py.VirtualLayout((20,), rows.dtype)
        layout[:10], layout[5:15] = source, source
        expected = file.create_virtual_dataset("t", layout)["n"]
    with hs.File(path) as file:
        assert file["t"].get_where_list("n != 7").tolist() == np.flatnonzero(expected != 7).tolist()


def test_more_than_two_billion_rows_mostly_unwritten(file):
    dtype = np.dtype([("n", "i1")])
    table = file.create_table(
        "t", dtype, chunks=(1 << 20,), fillvalue=np.array((9,), dtype), compression="lz4"
    )
    table.resize((2**32 + 10,))
    table[2**32 + 3] = (1,)
    assert table.get_where_list("n == 1").tolist() == [2**32 + 3]
    assert table.count_where("n == 9") == 2**32 + 9
    assert table.get_where_list("n == 9", start=2**31, step=2**30).tolist() == [2**31, 3 * 2**30, 2**32]
    assert table.read_where("n > 1", limit=2).tolist() == [(9,), (9,)]


@pytest.mark.parametrize("compression", ["gzip", "blosc2"])
def test_three_hundred_columns(file, compression):
    values = np.random.default_rng(0).integers(0, 100, (300, 2000))
    table = file.create_table(
        "t", {f"c{n}": column for n, column in enumerate(values)}, compression=compression
    )
    found = table.read_where(" + ".join(table.colnames) + " > 15000", field="c299")
    assert found.tolist() == values[299, values.sum(axis=0) > 15000].tolist()


def test_columns_and_field(file):
    rows = np.array([(n, (n / 2, b"x%d" % n), [n, -n]) for n in range(9)], NESTED)
    table = file.create_table("t", rows)
    for read in [lambda **how: table.read_where("n > 5", **how), lambda **how: table.read(6, **how)]:
        picked = read(columns=["pair", "info/name", "n"])
        assert picked.dtype == [("pair", "i1", 2), ("info/name", "S2"), ("n", "i2")]
        assert picked["info/name"].tolist() == [b"x6", b"x7", b"x8"]
        assert_same_rows(read(field="info"), rows["info"][6:])
        assert_same_rows(read(field="pair"), rows["pair"][6:])
        with pytest.raises(KeyError, match="nearest is 'pair'"):
            read(columns=["piar"])
        for columns in [[], ["n", "n"]]:
            with pytest.raises(ValueError, match="none twice"):
                read(columns=columns)
    assert table.col("info/half").tolist() == rows["info"]["half"].tolist()
    assert_same_rows(table.read_coordinates([7, 0, 7]), rows[[7, 0, 7]])
    assert table.read_where("n < 0", field="pair").shape == (0, 2)


def test_a_limit_or_an_abandoned_iterator_reads_only_the_start(path):
    with hs.File(path, "w") as file:
        file.create_table("t", {"n": np.arange(2_000_000)}, chunks=(10_000,), compression="lz4")
    with hs.File(path) as file:
        assert file["t"].get_where_list("n % 2 == 1", limit=3).tolist() == [1, 3, 5]
        matches = file["t"].where("n > 4")
        assert [next(matches)["n"], next(iter(matches))["n"]] == [5, 6]
        assert 0 < file.io_stats()["chunks_decoded"] < 20


def test_an_iterator_notices_that_the_table_shrank_or_its_file_closed(file):
    table = file.create_table("t", {"n": np.arange(500_000)})
    batches, unfinished = table.where("True").batches(), table.where("True")
    first = next(batches)
    table.resize((len(first) + 5,))
    assert sum(map(len, batches)) == 5
    file.close()
    with pytest.raises(ValueError, match="closed"):
        next(unfinished)


@pytest.mark.parametrize("compression", ["gzip", "blosc2"])
def test_a_damaged_chunk_is_an_error_and_not_fewer_rows(path, compression):
    with hs.File(path, "w") as file:
        rows = {"n": np.arange(200_000)}
        table = file.create_table("t", rows, chunks=(20_000,), compression=compression, fletcher32=True)
        table.write_chunk((100_000,), table.read_chunk((100_000,))[:-9])
    with hs.File(path) as file:
        assert file["t"].count_where("n >= 0", stop=100_000) == 100_000
        with pytest.raises(hs.DamagedFileError, match="100000"):
            file["t"].count_where("n >= 0")


def test_queries_from_many_threads(file):
    numbers = np.arange(300_000)
    table = file.create_table("t", {"n": numbers}, compression="blosc2")
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda k: table.count_where("n % k == 0", {"k": k}), range(1, 20)))
    assert counts == [np.count_nonzero(numbers % k == 0) for k in range(1, 20)]


@pytest.mark.parametrize("keywords", [{"step": 0}, {"step": -1}, {"limit": -1}])
def test_bad_arguments(file, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        file.create_table("t", {"n": [1]}).read_where("n > 0", **keywords)
