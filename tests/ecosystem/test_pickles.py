import codecs
import contextlib
import datetime
import decimal
import os
import pickle
import random
import sys
import zoneinfo

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hyperslab._integrations.pandas.constructors import zone
from hyperslab._integrations.pandas.objects import loads
from hyperslab._integrations.pandas.pickles import PickleError, Texts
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
    # pandas 2 cannot pickle it with the first protocols.
    *[pd.DateOffset(months=2)] * (not pd.__version__.startswith("2.")),
    *({1, 2}, frozenset([3]), bytearray(b"ab")),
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


@pytest.mark.parametrize(("seconds", "utc"), [(7200, "00:30"), (3600, "01:30"), (540, "02:21")])
def test_a_time_in_a_pytz_zone_keeps_its_instant(seconds, utc):
    """The clocks in Paris showed 02:30 twice on that day."""
    fields = pickle.dumps(datetime.datetime(2020, 10, 25, 2, 30).__reduce__()[1][0], 3)[2:-1]
    data = b"cdatetime\ndatetime\n(%bcpytz\n_p\n(VEurope/Paris\nI%d\nI0\nVCET\ntRtR." % (fields, seconds)
    assert loads(data).astimezone(datetime.UTC).isoformat() == f"2020-10-25T{utc}:00+00:00"


def test_arrays_can_be_written_to():
    assert all(loads(pickle.dumps(np.arange(3), protocol)).flags.writeable for protocol in PROTOCOLS)


class Calls:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def nested_arrays(count):
    """Each holds the one before. Listed in this order, none is pickled within another."""
    arrays = [None]
    for _ in range(count):
        arrays.append(np.fromiter(arrays[-1:], object))
    return arrays


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (nested_arrays(100), "nested"),
        ([Calls(codecs.encode, text, "latin-1") for text in ["x" * 10_000] * 1000], "too often"),
        ([{key: None} for key in [(1 << 80_000,)] * 1000], "too often"),
        (dict.fromkeys(number * sys.hash_info.modulus for number in range(200)), "hash alike"),
        ({number * sys.hash_info.modulus for number in range(200)}, "hash alike"),
        (Calls(pd.offsets.Day, decimal.Decimal("1e999999999")), "digits"),
        (Calls(pd.offsets.CDay, 1, False, "Mon", np.empty((2**40, 0))), "too often"),
        (Calls(datetime.date, b"\x07\xe4\x02\xff"), "day"),
        (Calls(zoneinfo.ZoneInfo, "x" * 5000), "not what its type needs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_small_pickles_that_ask_for_too_much(value, message):
    with pytest.raises(PickleError, match=message):
        loads(pickle.dumps(value))


@settings(max_examples=30)
@given(st.lists(st.text() | st.just(np.nan), min_size=1), st.sampled_from([1, 1001]))
def test_text_is_packed_for_arrow(values, repeats):
    values = [f"{value}é" if value == value else value for value in values] * repeats
    texts = loads(pickle.dumps(np.array(values, object), 5), pack_texts=True)
    buffers = [pa.py_buffer(each) for each in (texts.present, texts.offsets, texts.utf8)]
    found = pa.Array.from_buffers(pa.large_string(), texts.count, buffers)
    found.validate(full=True)
    assert found.equals(pa.array(values, pa.large_string(), from_pandas=True))


@pytest.mark.parametrize("values", [["a", 1.5], ["a", None], ["\ud800"], [["a", "b"]], ["a", pd.NA]])
def test_other_arrays_are_not_packed_wrongly(values):
    array = np.array(values, object)
    found = loads(pickle.dumps(array, 5), pack_texts=True)
    assert not isinstance(found, Texts) and repr(found) == repr(array)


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
def test_damage_gives_only_the_readers_error():
    generator = random.Random(0)
    originals = [pickle.dumps(value, protocol) for value in KNOWN for protocol in (0, 5)]
    loaded = 0
    for _ in range(5000):
        data = bytearray(generator.choice(originals))
        data[generator.randrange(len(data))] = generator.randrange(256)
        with contextlib.suppress(PickleError):
            loads(bytes(data))
            loaded += 1
    assert 100 < loaded < 2500
