"""A missing oracle is named, and CI does not pass without it."""

import pytest
from support import oracles


@pytest.mark.parametrize("find", [oracles.program, oracles.library, oracles.package])
@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_oracle(monkeypatch, find, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="absent is missing") as caught:
        find("absent")
    assert caught.type is outcome
