"""`hyperslab dump`, and what `ls` says of dimensions and attributes."""

import json
import re
from decimal import Decimal

import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hyperslab._cli import main

CUBE = np.arange(30 * 40 * 50).reshape(30, 40, 50) * 7 % 1009


@pytest.fixture
def run(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=CUBE, chunks=(4, 8, 8))
        file.update({"scalar": 0.1 + 0.2, "words": ["é", "\x1b[2J"], "nothing": h5py.Empty("f4")})
        file["rows"] = np.array([(n, n / 2) for n in range(100)], [("n", "i4"), ("half", "f8")])
        file.create_dataset("vast", (1 << 40, 1 << 20), "u1", chunks=(4, 4))[-1, -1] = 9
    return lambda command, *words: CliRunner().invoke(main, [command, str(path), *words])


@pytest.mark.parametrize("index", ["...", "3", "-1,::-3", "...,5", "1,2,3", "-5:,2:9:2", "5:5", "::-1,:2"])
def test_an_index_means_what_it_does_in_numpy(run, index, monkeypatch):
    expected = np.asarray(eval(f"CUBE[{index}]"))
    for words in (["cube", index], [f"cube[{index}]"]):
        assert run("dump", *words).output == np.array2string(expected, 100) + "\n"
    for block in (30, 4500):
        monkeypatch.setattr("hyperslab._cli.dump._BLOCK_VALUES", block)
        assert json.loads(run("dump", "cube", index, "--json").output) == expected.tolist()
    lines = [line for line in run("dump", "cube", index, "--all").output.splitlines() if ":" not in line]
    assert re.findall(r"\d+", " ".join(lines)) == list(map(str, expected.flat))


def test_only_the_ends_of_a_large_dataset_are_read(run):
    assert run("dump", "vast").output.endswith(" [0 0 0 ... 0 0 9]]\n")


def test_other_types(run):
    assert run("dump", "scalar").output == "0.30000000000000004\n"
    assert run("dump", "words").output == "['é' '\\x1b[2J']\n"
    assert run("dump", "nothing", "--json").output == "null\n"
    lines = [line.split() for line in run("dump", "rows").output.splitlines()]
    assert (lines[0], lines[11], lines[-1]) == (["#", "n", "half"], ["..."] * 3, ["99", "99", "49.5"])
    assert json.loads(run("dump", "rows", "-1", "--json").output) == [{"n": 99, "half": 49.5}]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["/"], "hyperslab ls"),
        (["cube", "30"], "out of range"),
        (["rows", "1,1"], "too many"),
        (["cube", "--al"], "not an option"),
    ],
)
def test_errors(run, words, cause):
    result = run("dump", *words)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_a_version_is_dumped_and_queried(path):
    with hs.File(path, "w") as file:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("a") as version:
            version.create_table("t", {"n": [1, 2]})
        with history.stage_version("b") as version:
            version["t"].append([(3,)])
    for command in (["dump", str(path), "t"], ["query", str(path), "/t", "n > 0"]):
        found = [
            CliRunner().invoke(main, [*command, "--json", "--version", it]).output
            for it in ("a", "2999-01-01")
        ]
        assert [len(json.loads(it)) for it in found] == [2, 3]
        assert "--version b" in CliRunner().invoke(main, command).stderr


def test_ls_names_dimensions_and_shows_attributes_in_full(path):
    with h5py.File(path, "w") as file:
        file["time"], file["x"] = [1, 2], np.zeros((2, 3, 4))
        file["time"].make_scale()
        file["x"].dims[0].attach_scale(file["time"])
        file["x"].dims[2].label = "band"
        file.attrs["history"] = "long " * 50
    listing = CliRunner().invoke(main, [str(path)]).output
    assert listing.splitlines()[1:] == ["  time  (time: 2)  int64", "  x  (time: 2, 3, band: 4)  float64"]
    assert ["long " * 50 in CliRunner().invoke(main, [str(path), it]).output for it in ("-a", "-A")] == [
        False,
        True,
    ]
    assert "No such command" in CliRunner().invoke(main, ["lss"]).stderr


def test_the_help_cuts_no_summary():
    shown = " ".join(CliRunner().invoke(main, ["--help"], terminal_width=60).output.split())
    for command in main.commands.values():
        assert " ".join(command.help.split()).partition(". ")[0] in shown


FRAME = pd.DataFrame(
    {"price": np.float32([1.1, 2.2, np.nan]), "shop": ["a", None, "c"], "size": [7, 8, 12]},
    pd.date_range("2026", periods=3, tz="Asia/Tokyo", name="at"),
)


def output(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_column_table_shows_its_values_and_not_their_storage(path):
    with hs.File(path, "w") as file:
        file.create_table("t", FRAME.assign(fee=Decimal("1.10"), size=pd.array([7, None, 12], "Int8")))
    assert output("ls", path).splitlines() == [
        "/",
        "  t  (3)  column table",
        f"    at: datetime64[{FRAME.index.unit}, Asia/Tokyo]",
        "    price: float32",
        "    shop: string(utf-8)",
        "    size: int8",
        "    fee: decimal(38, 2)",
    ]
    assert "CATEGORIES" in output("ls", path, "--raw")
    found = json.loads(output("stats", path, "--json"))["datasets"]
    assert {it["path"]: (it["min"], it["max"], it["mean"]) for it in found if it["mean"] is not None} == {
        "/t/price": pytest.approx((1.1, 2.2, 1.65)),
        "/t/size": (7, 12, 9.5),
    }
    assert output("query", path, "t", "-c", "price", "--csv") == FRAME[["price"]].to_csv(index=False)


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_a_pandas_store_is_listed_and_printed(path, layout):
    FRAME.to_hdf(path, key="t", format=layout)
    listing = output("ls", path)
    assert "t/  pandas frame" in listing
    assert "abounds" not in listing
    rows = json.loads(output("dump", path, "t", "::-2", "--json"))
    assert [(row["shop"], row["size"]) for row in rows] == [("c", 12), ("a", 7)]
    assert output("dump", path, "t", "1").split()[-3:] == ["2.2", "None", "8"]
    assert output("dump", path, "t", "3:").split() == ["#", "at", "price", "shop", "size"]
