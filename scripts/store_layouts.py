"""Stores a sample of each of our file layouts, which every later release is tested against.

Run it for a release that changes a layout: .venv/bin/python scripts/store_layouts.py RELEASE
"""

import argparse
import lzma
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import layouts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the name of the new folder in tests/compatibility/files")
    folder = layouts.FOLDER / parser.parse_args().release
    if folder.exists():
        sys.exit(f"{folder} exists, and stored samples are never replaced")
    samples = layouts.samples()
    folder.mkdir(parents=True)
    for name, image in samples.items():
        (folder / f"{name}.h5.xz").write_bytes(lzma.compress(image))


if __name__ == "__main__":
    main()
