"""An iterator reads ahead, yet gives each row as it is when its turn comes."""

import itertools

import hyperslab as hs
import numpy as np
import pytest

ROWS = np.array([(n,) for n in range(100)], [("a", "i8")])
NEW = np.array([(-n,) for n in range(100)], ROWS.dtype)


def rewrite(table):
    table.resize((0,))
    table.append(NEW)


def through_another_handle(table):
    with hs.File(table.file.filename, "r+") as other:
        other[table.name][:] = NEW


CHANGES = {
    "assignment": lambda table: table.__setitem__(..., NEW),
    "a field": lambda table: table.__setitem__("a", NEW["a"]),
    "write_direct": lambda table: table.write_direct(NEW),
    "write_chunk": lambda table: table.write_chunk((0,), NEW.tobytes()),
    "resize and append": rewrite,
    "modify_rows": lambda table: table.modify_rows(0, 100, rows=NEW),
    "modify_column": lambda table: table.modify_column(0, 100, column=NEW["a"], colname="a"),
    "another handle": through_another_handle,
}


def started(dataset):
    rows = iter(dataset)
    assert len(list(itertools.islice(rows, 30))) == 30
    return rows


@pytest.mark.parametrize("change", CHANGES)
def test_every_change_shows(file, change):
    table = file.create_table("t", data=ROWS, chunks=(100,), compression=None)
    rows = started(table)
    CHANGES[change](table)
    assert [row["a"] for row in rows] == NEW["a"][30:].tolist()


def test_a_change_of_a_virtual_source_in_another_file_shows(file, tmp_path):
    with hs.File(tmp_path / "source.h5", "w") as other:
        source = other.create_dataset("x", data=ROWS["a"])
        layout = hs.VirtualLayout((100,), "i8")
        layout[:] = hs.VirtualSource(source)
        rows = started(file.create_virtual_dataset("v", layout))
        source[:] = NEW["a"]
        assert list(rows) == NEW["a"][30:].tolist()


def test_a_rollback_and_the_closing_of_the_file_show(file):
    dataset = file.create_dataset("x", data=NEW["a"])
    file.flush()
    dataset[:] = ROWS["a"]
    rows = started(dataset)
    file.rollback()
    assert list(itertools.islice(rows, 3)) == [-30, -31, -32]
    file.close()
    with pytest.raises(ValueError, match="closed"):
        next(rows)


def test_writing_elsewhere_does_not_stop_the_reading_ahead(file, tmp_path):
    with hs.File(tmp_path / "source.h5", "w") as other:
        other["x"] = np.arange(1000)
    copy = file.create_dataset("copy", (0,), "i8", maxshape=(None,))
    with hs.File(tmp_path / "source.h5") as other:
        for number in other["x"]:
            copy.append(number)
        assert other.io_stats()["reads"] < 50
    assert copy[:].tolist() == list(range(1000))


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("limit", [None, 40])
def test_a_query_finds_what_each_row_holds_when_its_turn_comes(file, indexed, limit):
    random = np.random.default_rng(5)
    model = np.array([(n, n % 3) for n in range(300)], [("n", "i4"), ("a", "i8")])
    table = file.create_table("t", data=model, chunks=(64,))
    if indexed:
        table.create_index("a")
    matches = table.where("a == 0", start=1, step=2, limit=limit)
    expected = (n for n in range(1, 300, 2) if model["a"][n] == 0)
    for row, number in zip(matches, itertools.islice(expected, limit), strict=True):
        assert row == model[number]
        if random.random() < 0.5:
            ahead = np.s_[number : number + 9]
            model["a"][ahead] = random.integers(0, 3, len(model[ahead]))
            table[ahead] = model[ahead]


def test_a_read_only_virtual_dataset_grows_with_a_source_that_this_process_writes(file, tmp_path):
    source = file.create_dataset("x", data=[1, 2], maxshape=(None,))
    layout = hs.VirtualLayout((2,), "i8", maxshape=(None,))
    layout[: hs.UNLIMITED] = hs.VirtualSource(source)[: hs.UNLIMITED]
    with hs.File(tmp_path / "all.h5", "w") as other:
        other.create_virtual_dataset("v", layout)
    with hs.File(tmp_path / "all.h5") as other:
        assert other["v"][:].tolist() == [1, 2]
        source.append(3)
        assert other["v"][:].tolist() == [1, 2, 3]
