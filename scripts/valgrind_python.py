"""Runs a Python script under valgrind, and fails on the errors and leaks that involve our module.

CPython and the loader have reports of their own, which depend on how they were built.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

OPTIONS = [
    "--xml=yes",
    "--num-callers=24",
    # An array that we leave partly unwritten is first used in NumPy, and only its origin names us.
    "--track-origins=yes",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--child-silent-after-fork=yes",
    "--fair-sched=yes",
]


def is_ours(error: ElementTree.Element) -> bool:
    # The numpy crate makes one capsule for the life of the process.
    if error.findtext("kind") == "Leak_DefinitelyLost" and "insert_shared" in describe(error):
        return False
    return any("hyperslab/_native" in (library.text or "") for library in error.iter("obj"))


def describe(error: ElementTree.Element) -> str:
    lines = []
    for part in error.iter():
        if part.tag in ("what", "auxwhat", "text"):
            lines.append(part.text or "")
        elif part.tag == "frame":
            lines.append(f"    {part.findtext('fn') or part.findtext('obj')}")
    return "\n".join(lines)


def main(script: str) -> int:
    environment = os.environ | {"PYTHONMALLOC": "malloc", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = ["valgrind", *OPTIONS, f"--xml-file={report}", sys.executable, script]
        status = subprocess.run(command, env=environment).returncode
        errors = [error for error in ElementTree.parse(report).iter("error") if is_ours(error)]
    print(*map(describe, errors), f"{len(errors)} errors involve hyperslab", sep="\n\n")
    return 1 if status or errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
