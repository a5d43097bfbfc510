import contextlib
import datetime
import decimal
import os
import pickle
import random
import zoneinfo

import dateutil.tz
import numpy as np
import pandas as pd
import pytest
from hyperslab._pandas.objects import loads, zone
from hypothesis import given, settings
from hypothesis import strategies as st

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
PLAIN = st.recursive(
    ATOMS,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(ATOMS, inner),
    max_leaves=10,
)
KNOWN = [
    *(np.float32(1.5), np.int64(-3), np.bool_(True), np.str_("é"), np.str_(""), np.datetime64("2020-01-02")),
    *(
        datetime.date(2020, 1, 2),
        datetime.time(3, 4),
        datetime.timedelta(1, 2, 3),
        decimal.Decimal("1.10"),
        2j,
    ),
    datetime.datetime(2020, 1, 2, 3, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
    *(pd.NA, pd.NaT, pd.Timedelta(5), pd.Timedelta("1s"), pd.Period("2020-03"), pd.Interval(1, 2)),
    *(
        pd.Timestamp("2020-01-02 03:04", tz=tz)
        for tz in (None, "UTC", "Asia/Tokyo", dateutil.tz.gettz("Asia/Tokyo"))
    ),
    *map(
        pd.tseries.frequencies.to_offset,
        ["D", "2h", "W-TUE", "B", "C", "bh", "QE-MAR", "YS", "SME", "WOM-2FRI"],
    ),
    pd.DateOffset(months=2),
    np.array([["a", None], [1, 2.5]], object).T,
    np.arange(6).reshape(2, 3).T,
]


@settings(max_examples=50)
@given(PLAIN, st.sampled_from(PROTOCOLS))
def test_plain_data(value, protocol):
    assert repr(loads(pickle.dumps(value, protocol))) == repr(value)


@pytest.mark.parametrize("value", KNOWN, ids=lambda value: type(value).__name__)
def test_the_types_in_pandas_files(value):
    for protocol in PROTOCOLS:
        assert repr(loads(pickle.dumps(value, protocol))) == repr(value)


def test_python_2_strings():
    assert loads(b"(lp1\nS'a\\n\\xc3\\xa9'\np2\naU\x01baL5L\na.") == ["a\né", "b", 5]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_calls_are_refused_and_not_made(tmp_path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match=r"pickled code \(\w+\.mkdir\)"):
        loads(pickle.dumps([MakesFolder()], protocol))
    assert not (tmp_path / "made").exists()


def test_a_zone_is_never_a_path(tmp_path):
    for name in (f"dateutil/{tmp_path}/zone", "dateutil/../zone"):
        with pytest.raises(ValueError, match="not the name of a time zone"):
            zone(name)


def test_limits():
    circle, doubled = [], ()
    circle.append(circle)
    for _ in range(30):
        doubled = (doubled, doubled)
    for data, message in [
        (pickle.dumps(circle), "contains itself"),
        (pickle.dumps(doubled), "too often"),
        (b"}N" + b"\x85" * 20_000 + b"Ns.", "nested"),
        (b"\x8e" + b"\xff" * 8, "ends too soon"),
        (b"Nr\xff\xff\xff\xff.", "out of range"),
    ]:
        with pytest.raises(ValueError, match=message):
            loads(data)


@pytest.mark.filterwarnings("ignore")
def test_damage_gives_only_value_errors():
    generator = random.Random(0)
    originals = [pickle.dumps(value, protocol) for value in KNOWN for protocol in (0, 5)]
    for _ in range(5000):
        data = bytearray(generator.choice(originals))
        data[generator.randrange(len(data))] = generator.randrange(256)
        with contextlib.suppress(ValueError):
            loads(bytes(data))
