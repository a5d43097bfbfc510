"""Every released name, argument and flag is in api.txt, and keeps working."""

import hyperslab as hs
import pytest
from support import promises


@pytest.fixture(scope="module")
def current():
    return promises.current()


def test_no_promise_is_broken(current):
    assert promises.broken(promises.listed(), current) == []


def test_everything_public_is_listed(current):
    unlisted = sorted(set(current) - set(promises.listed()))
    assert unlisted == [], "make these private, or promise them with scripts/update_api.py"


@pytest.mark.parametrize("module", [hs, hs.frames], ids=lambda module: module.__name__)
def test_a_package_shows_only_what_it_exports(module):
    # Python adds a subpackage once it is loaded, and `h5py` exports nothing.
    assert {name for name in vars(module) if not name.startswith("_")} <= {*module.__all__, "h5py"}


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a)", "(a, b=1, *, c=2)", True),
        ("(a)", "(a=1)", True),
        ("(a, /)", "(b)", True),
        ("(*, a=1, b=2)", "(b=2, *, a=1)", True),
        ("(**k)", "(*, a=1, **others)", True),
        ("(a)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(a)", "(b)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(*, a)", False),
        ("(a=1)", "(a)", False),
        ("(a=1)", "(a=2)", False),
        ("(a=1, b=1)", "(b=1, a=1)", False),
        ("(a, /, *, b=1)", "(b=1)", False),
        ("(*, a=1, **k)", "(**k)", False),
        ("(**k)", "(a=1)", False),
        ("(*a)", "(b=1, *a)", False),
    ],
)
def test_which_changes_break_a_call(old, new, is_kept):
    assert promises.broken([f"f takes {old}"], [f"f takes {new}"]) == ([] if is_kept else [f"f takes {old}"])


def test_a_name_cannot_go_or_change_its_kind():
    old = ["a", "b", "c takes ()", "d takes ()"]
    assert promises.broken(old, ["b takes ()", "c", "e"]) == old
