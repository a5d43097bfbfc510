"""Makes the manual's pages, which also read well in the repository, into a site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE_DOCS = ["CHANGELOG.md", "CONTRIBUTING.md", "examples/shuffled_batches.py"]


def on_files(files, config):
    for path in OUTSIDE_DOCS:
        files.append(File.generated(config, path, abs_src_path=str(ROOT / path)))


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"^(```\w+) fragment$", r"\1", markdown, flags=re.MULTILINE)
    return re.sub(r"\]\((\.\./|docs/)", "](", markdown)
