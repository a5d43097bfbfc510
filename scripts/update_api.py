"""Rewrites tests/compatibility/api.txt. It refuses to drop or narrow a listed name.

Run it after adding a public name: .venv/bin/python scripts/update_api.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import promises


def main() -> None:
    current = promises.current()
    if broken := promises.broken(promises.listed(), current):
        sys.exit("These are released and must keep working:\n" + "\n".join(broken))
    promises.LISTING.write_text("\n".join(current) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    main()
