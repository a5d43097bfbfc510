"""Messages, tags, and look-up by date."""

import datetime
import json
from zoneinfo import ZoneInfo

import h5py
import hyperslab as hs
import pytest
from click.testing import CliRunner
from hyperslab._cli import main


def commit(history, name, value, **options):
    with history.stage_version(name, **options) as version:
        version["x"][0] = value


def test_the_log_has_messages_and_tags(history):
    commit(history, "b", 1, message="Mend the first value, é")
    history.tag("paper")
    history.tag("old", "a")
    history.tag("again", "paper")
    commit(history, "c", 2, prev_version="old")
    assert [(it["name"], it["previous"], it["message"], it["tags"]) for it in history.log()] == [
        ("a", None, None, ["old"]),
        ("b", "a", "Mend the first value, é", ["again", "paper"]),
        ("c", "a", None, []),
    ]
    assert (history["paper"]["x"][0], "paper" in history, history.versions) == (1, True, ["a", "b", "c"])
    history.f.copy(history["b"], "plain")
    assert not history.f["plain"].attrs


def test_a_tag_keeps_its_meaning_and_its_version(history):
    history.tag("paper")
    commit(history, "b", 1)
    for name, cause in [("paper", "already a tag"), ("b", "already a version"), ("x/y", "cannot be a tag")]:
        with pytest.raises(ValueError, match=cause):
            history.tag(name)
    with pytest.raises(ValueError, match="already a tag"):
        commit(history, "paper", 2)
    with pytest.raises(ValueError, match='has the tag "paper"'):
        del history["a"]
    history.delete_tag("paper")
    del history["a"]
    with pytest.raises(KeyError, match="no tag"):
        history.delete_tag("paper")
    assert (history.tags, history.versions) == ({}, ["b"])


def test_versioned_hdf5_continues_a_file_with_tags(history, path, peer):
    commit(history, "b", 1, message="why")
    history.tag("first", "a")
    history.tag("second", "b")
    history.f.close()
    with h5py.File(path, "r+") as file:
        theirs = peer.VersionedHDF5File(file)
        commit(theirs, "c", 2)
        peer.delete_versions(theirs, ["a"])
        commit(theirs, "a", 3)
        peer.modify_metadata(file, "x", compression="gzip")
    with hs.File(path) as file:
        ours = hs.VersionedHDF5File(file)
        assert (ours.tags, ours["second"]["x"][0]) == ({"second": "b"}, 1)
        assert {it["name"]: it["message"] for it in ours.log()} == {"b": "why", "c": None, "a": None}


def test_dates_and_zones(history):
    tokyo = ZoneInfo("Asia/Tokyo")
    commit(history, "morning", 1, timestamp=datetime.datetime(2100, 3, 1, 18, tzinfo=tokyo))
    commit(history, "night", 2, timestamp=datetime.datetime(2100, 3, 1, 23, 59, 59, tzinfo=datetime.UTC))
    commit(history, "later", 3, timestamp=datetime.datetime(2100, 3, 3, tzinfo=datetime.UTC))
    for key, value in {
        datetime.date(2100, 3, 1): 2,
        "2100-03-02": 2,
        "2100-03-03": 3,
        "2100-03-01 09:00": 1,
        "2100-03-01T08:59Z": 0,
        "2100-03-01T04:00-05:00": 1,
        datetime.datetime(2100, 3, 2, 8, tzinfo=tokyo): 1,
    }.items():
        assert history[key]["x"][0] == value, key
    assert history.get_version_by_timestamp(datetime.date(2100, 3, 1), exact=True)["x"][0] == 2
    with pytest.raises(KeyError):
        history.get_version_by_timestamp(datetime.date(2100, 3, 2), exact=True)
    for key in ("1999-01-01", "21000301", "2100-13-01"):
        with pytest.raises(KeyError):
            history[key]
    with pytest.raises(ValueError, match="no zone"):
        history[datetime.datetime(2100, 3, 1)]
    commit(history, "2100-03-02", 4)
    history.tag("2100-03-03", "morning")
    assert [history[key]["x"][0] for key in ("2100-03-02", "2100-03-03")] == [4, 1]


def test_keep_last_keeps_tagged_versions(history, path):
    for number, name in enumerate("bcd"):
        commit(history, name, number, message=f"Set {number}")
    history.f.close()

    def run(*words):
        result = CliRunner().invoke(main, ["versions", str(path), *words])
        assert result.exit_code == 0, result.output
        return result.output

    run("--tag", "paper", "b")
    assert json.loads(run("--keep-last", "1", "--json")) == {"deleted": ["a", "c"]}
    assert run().splitlines()[1].split()[3:] == ["-", "paper", "Set", "0"]
    run("--delete-tag", "paper")
    assert run("--keep-last", "1") == "Deleted b\n"
