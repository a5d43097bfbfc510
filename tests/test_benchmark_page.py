"""The data file of the benchmarks, and the page that is made from it."""

from pathlib import Path

import pytest
from support import oracles


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    oracles.package("matplotlib")
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def test_the_page_shows_the_data_file():
    from benchmarks import page, results

    text = page.PATH.read_text("utf-8")
    assert page.filled(text, results.load()) == text, "run python -m benchmarks.page"


@pytest.mark.parametrize(("is_complete", "kept"), [(True, []), (False, [("a", "second", "2.00")])])
def test_a_run_replaces_only_its_own_rows(tmp_path, is_complete, kept):
    from benchmarks import results
    from benchmarks.report import Row

    path = tmp_path / "results.csv"
    results.save([], path)
    for workload in "ba":
        rows = [Row(job, 1, "h5py", 2, 3) for job in ("first", "second")]
        results.update(workload, rows, is_complete=True, path=path)
    results.update("a", [Row("first", 1, "h5py: other settings", 4, 3)], is_complete=is_complete, path=path)
    found = [(it["workload"], it["job"], it["ratio"]) for it in results.load(path)]
    assert found == [("a", "first", "4.00"), *kept, ("b", "first", "2.00"), ("b", "second", "2.00")]
