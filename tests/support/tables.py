"""Random tables, and random conditions with the answers that NumPy and Python's integers give."""

import operator

import numpy as np

NUMBERS = [
    "i1",
    "u1",
    "<i2",
    ">u2",
    "<i4",
    ">i4",
    "<u4",
    "<i8",
    ">i8",
    "<u8",
    "<f2",
    "<f4",
    ">f4",
    "<f8",
    ">f8",
]
DTYPE = np.dtype([(f"n{at}", kind) for at, kind in enumerate(NUMBERS)] + [("flag", "?"), ("name", "S3")])
NAMES = [b"", b"a", b"ab", b"abc", b"b", b"a\0c", b"\xff"]
LAYOUTS = {
    "raw": {"chunks": (1000,)},
    "gzip": {"chunks": (700,), "compression": "gzip"},
    "unshuffled": {"chunks": (3000,), "compression": "lz4", "shuffle": False},
    "blosc": {"chunks": (5000,), "compression": "blosc:lz4"},
    "blosc2": {"chunks": (5000,), "compression": "blosc2:zstd", "fletcher32": True},
    "bitshuffle": {"chunks": (4096,), "compression": "bitshuffle:lz4"},
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
# Those whose results are defined to the last bit.
_EXACT_FUNCTIONS = ["abs", "sqrt", "floor", "ceil", "trunc", "round", "sign"]
_CONSTANTS = [0, 1, -1, 2, 3, 7, 100, 127, 255, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, -(2**63)]
_CONSTANTS += [0.0, -0.0, 0.1, 0.5, -2.5, 3.0, 2.0**53, 2.0**63, 1e300, np.inf, -np.inf, np.nan]


def random_rows(random, count):
    """Many duplicates, and every type's extremes."""
    rows = np.zeros(count, DTYPE)
    for name in DTYPE.names[: len(NUMBERS)]:
        kind = DTYPE[name].newbyteorder("=")
        if kind.kind == "f":
            info = np.finfo(kind)
            special = [np.nan, np.inf, -np.inf, -0.0, 0.0, 0.1, info.max, info.smallest_subnormal]
            special += [2.0**53, 2.0**63] * (kind.itemsize > 2)
            usual = random.normal(0, 5, count).round(1)
        else:
            info = np.iinfo(kind)
            special = [info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1]
            special.append(min(info.max, 2**53 + 1))
            usual = random.integers(max(info.min, -9), 10, count)
        rare = random.choice(np.array(special, kind), count)
        rows[name] = np.where(random.random(count) < 0.2, rare, usual.astype(kind))
    rows["flag"] = random.random(count) < 0.5
    rows["name"] = random.choice(np.array(NAMES), count)
    return rows


def compare(symbol, a, b):
    """NumPy's answer, but exact where an integer meets a float, which NumPy would round."""
    if not all(np.asarray(side).dtype.kind == "f" for side in (a, b)):
        a, b = (np.asarray(side).astype(object) for side in (a, b))
    return np.asarray(COMPARISONS[symbol](a, b), bool)


def _are_integers(*sides):
    return all(np.asarray(side).dtype.kind in "biu" for side in sides)


def _arithmetic(symbol, a, b):
    """NumPy's answer, unless an integer can outgrow its type. Raises OverflowError beyond int64."""
    is_logic = symbol in "+-*" and np.result_type(a, b).kind == "b"
    if is_logic or symbol not in ("+", "-", "*", "//", "<<") or not _are_integers(a, b):
        return _ARITHMETIC[symbol](a, b)
    a, b = (np.asarray(side).astype(object) + 0 for side in np.broadcast_arrays(a, b))
    is_zero = b == 0 if symbol == "//" else (b < 0) & (symbol == "<<")
    b = np.where(is_zero, 1, np.minimum(b, 64) if symbol == "<<" else b)
    return np.where(is_zero, 0, _ARITHMETIC[symbol](a, b)).astype("i8")


class Conditions:
    """Each method gives some text and its values for `rows`."""

    def __init__(self, random, rows):
        self.random, self.rows = random, rows

    def pick(self, choices):
        choices = list(choices)
        return choices[self.random.integers(len(choices))]

    def constant(self):
        value = self.pick(_CONSTANTS)
        return f"({value})", value

    def number(self, depth):
        kind = self.random.random()
        if depth == 0 or kind < 0.35:
            name = self.pick(DTYPE.names[:-1])
            return name, self.rows[name]
        text, values = self.number(depth - 1)
        try:
            if kind < 0.45:
                name = self.pick(_EXACT_FUNCTIONS)
                # NumPy has changed the type that these give for integers.
                if values.dtype.kind == "f" or name in ("sqrt", "sign"):
                    return f"{name}({text})", getattr(np, name)(values)
            elif kind < 0.5:
                if values.dtype.kind != "b" and self.random.random() < 0.5:
                    return f"(-{text})", -values if values.dtype.kind == "f" else _arithmetic("-", 0, values)
                if values.dtype.kind != "b":
                    return f"({text} ** 2)", _arithmetic("*", values, values)
            sides = [
                (text, values),
                self.constant() if self.random.random() < 0.4 else self.number(depth - 1),
            ]
            (a, x), (b, y) = sides[:: self.pick([1, -1])]
            if _are_integers(x, y) and np.result_type(x, y).kind == "f":
                return text, values  # NumPy has no integer type for these.
            if kind < 0.6:
                test, mask = self.condition(depth - 1)
                np.add(x, y)  # Refuses an integer that does not fit, which np.where would wrap.
                return f"where({test}, {a}, {b})", np.where(mask, x, y)
            if kind < 0.65:
                return f"fmod({a}, {b})", np.fmod(x, y)
            symbol = self.pick(_ARITHMETIC)
            return f"({a} {symbol} {b})", _arithmetic(symbol, x, y)
        except (TypeError, OverflowError):
            return text, values

    def test(self, depth):
        kind, symbol = self.random.random(), self.pick(COMPARISONS)
        if kind < 0.05:
            return "flag", self.rows["flag"]
        if kind < 0.15:
            name = self.pick(NAMES)
            return f"(name {symbol} {name!r})", COMPARISONS[symbol](self.rows["name"], name)
        text, values = self.number(depth)
        if kind < 0.2:
            name = self.pick(["isnan", "isinf", "isfinite"])
            return f"{name}({text})", getattr(np, name)(values)
        (a, x), (b, y) = self.constant(), self.constant()
        if kind < 0.3:
            return f"({text} in [{a}, {b}])", compare("==", values, x) | compare("==", values, y)
        if kind < 0.4:
            return f"({a} < {text} {symbol} {b})", compare("<", x, values) & compare(symbol, values, y)
        other, y = (a, x) if kind < 0.8 else self.number(depth)
        return f"({text} {symbol} {other})", compare(symbol, values, y)

    def condition(self, depth=3):
        kind = self.random.random()
        with np.errstate(all="ignore"):
            if depth == 0 or kind < 0.3:
                return self.test(depth)
            a, x = self.condition(depth - 1)
            if kind < 0.45:
                return f"({self.pick(['~', 'not '])}{a})", ~x
            b, y = self.condition(depth - 1)
        symbol, values = self.pick([("&", x & y), ("and", x & y), ("|", x | y), ("or", x | y), ("^", x ^ y)])
        return f"({a} {symbol} {b})", values


def assert_same_rows(found, expected):
    """Bit for bit, so that NaN and the sign of zero count."""
    assert found.dtype == expected.dtype
    assert found.shape == expected.shape
    assert found.tobytes() == expected.tobytes()
