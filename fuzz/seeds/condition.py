"""Seeds for the target of conditions, over the columns and variables of targets/condition.rs.

Usage: python fuzz/seeds/condition.py CORPUS_FOLDER
"""

import random
import sys
from pathlib import Path

NUMBERS = [
    *"abcefghijkluxzAFHMU",
    "m[1, -1]",
    "n.`x y`",
    "`n/b`",
    "0",
    "-1",
    "2",
    "0.5",
    "1e300",
    "0xff",
    "2j",
]
NUMBERS += ["nan", "inf", "True", "9223372036854775808"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>"]
RELATIONS = ["<", "<=", "==", "!=", ">=", ">"]
UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh ceil conj copy cos cosh exp expm1 floor imag
isfinite isinf isnan log log10 log1p log2 ones_like real round sign signbit sin sinh sqrt tan tanh
trunc - ~ +"""
BINARY = "arctan2 complex copysign fmod hypot maximum minimum nextafter"
OTHERS = [
    "s == 'a' or q > b'a\\x00' and not r <= 'a\\u00e9'",
    "p in ['a', '', \"a \"] and v not in ('a',)",
    "contains(q, 'a') | ('a' in v) | (p < s) | (s in q)",
    "(t > '1970-01-01T00:00:00.5') & (t != N) & ~isnan(t) & (t <= T) & (t == t)",
    "(d < D) ^ b",
    "i in L or x in (1, 2.5, nan, a)",
    "0 < where(b, a, x) <= j != u",
    "where(n.b, c, 1j) / z == c ** 2",
    "b + b * b",
]


def main(folder: Path) -> None:
    pick = random.Random(0).choice
    values = [f"({number} {operator} {pick(NUMBERS)})" for number in NUMBERS for operator in OPERATORS]
    values += [f"{name}({pick(NUMBERS)})" for name in UNARY.split() * 2]
    values += [f"{name}({pick(NUMBERS)}, {pick(NUMBERS)})" for name in BINARY.split() * 3]
    tests = [f"{value} {pick(RELATIONS)} {pick(NUMBERS)}" for value in values + NUMBERS]
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(OTHERS + tests):
        (folder / f"seed-{number}").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "condition")
