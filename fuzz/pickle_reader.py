"""Fuzzes the reader of pandas' pickles. Needs atheris.

    python fuzz/pickle_reader.py fuzz/corpus/pickle_reader -max_total_time=600

The folder is made and seeded if need be. Other arguments are libFuzzer's, and a file in place of the folder
runs that one input. Any exception but the reader's own is a finding, and so is a slow or large run.
"""

import datetime
import decimal
import hashlib
import io
import pickle
import pickletools
import random
import resource
import sys
import warnings
import zoneinfo
from pathlib import Path

import atheris
import dateutil.tz
import hyperslab  # noqa: F401 (loaded first, so that only the reader is instrumented)
import numpy as np
import pandas as pd

with atheris.instrument_imports(include=["hyperslab._integrations.pandas"]):
    from hyperslab._integrations.pandas.objects import loads
    from hyperslab._integrations.pandas.pickles import PickleError, Texts

DEFAULT_FLAGS = ["-max_len=4096", "-timeout=20", "-rss_limit_mb=1024", "-print_final_stats=1"]
ADDRESS_SPACE_BYTES = 6 << 30
PARIS = zoneinfo.ZoneInfo("Europe/Paris")
ZONES = [None, datetime.UTC, PARIS, dateutil.tz.gettz("Asia/Tokyo"), dateutil.tz.tzoffset(None, 60)]
SHARED = ["shared", 1.5]
VALUES = [
    *(None, True, -1, 300, 2**31, 2**63, -(10**40), 1e308, float("nan"), 2j, "", "é\n", "a" * 300, b"\xff"),
    *([SHARED, SHARED], (1, (2, 3), ()), {"a": {1: None}, (1, 2): [b""]}, bytearray(b"ab")),
    *({1, "a"}, frozenset([(1, 2)])),
    *(decimal.Decimal("1.10"), decimal.Decimal("1e999999999"), datetime.timedelta(1, 2, 3)),
    *(datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.datetime(2020, 1, 2, 3, tzinfo=PARIS)),
    *(np.float32(1.5), np.bool_(True), np.str_("é"), np.datetime64("2020-01-02"), np.timedelta64(3, "s")),
    *(np.arange(6).reshape(2, 3).T, np.array(["ab", "c"]), np.array([["a", None], [1, 2.5]], object)),
    *(np.array(["é", np.nan, "é", "a" * 300], object), np.empty((2**40, 0)), np.empty((2**40, 0), object)),
    *(pd.NA, pd.NaT, pd.Timedelta(5), pd.Period("2020-03"), pd.Interval(1, 2), pd.DateOffset(months=2)),
    *(pd.Timestamp("2020-01-02 03:04", tz=zone) for zone in ZONES),
    *map(pd.tseries.frequencies.to_offset, ["2h", "W-TUE", "B", "bh", "cbh", "QE-MAR", "SME", "WOM-2FRI"]),
    pd.offsets.CustomBusinessDay(holidays=["2020-01-01"]),
]
# What pytz and Python 2 wrote.
LEGACY = [
    b"cdatetime\ndatetime\n(S'\\x07\\xe4\\n\\x19\\x02\\x1e\\x00\\x00\\x00\\x00'\n"
    b"cpytz\n_p\n(S'Europe/Paris'\nI3600\nI0\nS'CET'\ntRtR.",
    b"cpytz\nFixedOffset\n(I60\ntR.",
    b"ccopy_reg\n_reconstructor\n(cpandas.tseries.offsets\nDay\nc__builtin__\nobject\nNtR(dS'n'\nL2L\nsb.",
]


def without_memo(value):
    """Opcodes that push the value, and can stand anywhere in another pickle."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, 3)
    pickler.fast = True
    pickler.dump(value)
    return stream.getvalue()[2:-1]


PARTS = [without_memo(value) for value in VALUES]


def mutate(data, max_size, seed):
    """Changed bytes seldom give a call an argument of another type, so whole values are swapped in too."""
    chance = random.Random(seed)
    if chance.random() < 0.5:
        return atheris.Mutate(data, max_size)
    try:
        opcodes = list(pickletools.genops(data))
    except Exception:
        return atheris.Mutate(data, max_size)
    atoms = [
        (start, stop)
        for (opcode, _, start), (_, _, stop) in zip(opcodes, opcodes[1:], strict=False)  # noqa: RUF007
        if opcode.stack_after and not opcode.stack_before and opcode.name != "MARK"
    ]
    start, stop = chance.choice(atoms or [(0, 0)])
    return (data[:start] + chance.choice(PARTS) + data[stop:])[:max_size]


def unpacked(texts):
    offsets = np.frombuffer(texts.offsets, np.int64)
    present = np.unpackbits(np.frombuffer(texts.present, np.uint8), bitorder="little")
    return [
        texts.utf8[offsets[row] : offsets[row + 1]].decode() if present[row] else None
        for row in range(texts.count)
    ]


def check(data):
    try:
        value = loads(data, pack_texts=True)
        if isinstance(value, Texts):
            assert unpacked(value) == [text if text == text else None for text in loads(data)]
    except PickleError as error:
        # The reader reports whatever a constructor raises. These would mean that a limit is missing.
        if isinstance(error.__cause__, RecursionError | SystemError):
            raise


def seed(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for data in LEGACY + [pickle.dumps(value, protocol) for value in VALUES for protocol in (0, 2, 5)]:
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:] if not argument.startswith("-")]
    if not paths:
        sys.exit(__doc__)
    if not paths[0].is_file():
        seed(paths[0])
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))
    atheris.Setup([sys.argv[0], *DEFAULT_FLAGS, *sys.argv[1:]], check, custom_mutator=mutate)
    atheris.Fuzz()
