"""Rewrites docs/api.md and tests/compatibility/api.txt. It refuses to drop or narrow a listed name.

Run it after adding a public name or changing a docstring: .venv/bin/python scripts/update_api.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import promises, reference


def main() -> None:
    current = promises.current()
    if broken := promises.broken(promises.listed(), current):
        sys.exit("These are released and must keep working:\n" + "\n".join(broken))
    promises.LISTING.write_text("\n".join(current) + "\n", "utf-8", newline="\n")
    reference.PAGE.write_text(reference.page(), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
