"""The examples of each page run, in order, in an empty folder.

Those are its Python blocks and `hyperslab` commands. In a `console` block, a command prints what follows it.
An example that needs the reader's own files or servers is fenced as a `fragment`, and only parsed.
"""

import ast
import importlib.metadata
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import hyperslab as hs
import pytest
from support import oracles
from support.surface import commands, public_names

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^```(python|sh|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FRAGMENT = re.compile(r"^```python fragment\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_SHELL_FRAGMENT = re.compile(r"^```sh fragment\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_OTHER_HOST = re.compile(r"""(?<!memory)://(?!127\.0\.0\.1\b)|Client\(["']""")
_COMMAND_RUNNER = """
from click.testing import CliRunner
from hyperslab._cli import main

def run(words, expected):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert expected in (None, [line.rstrip() for line in result.stdout.splitlines()]), result.stdout
"""
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def pages_with(pattern):
    pages = [page for page in PAGES if pattern.search(page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def shell_examples(text):
    """The words of each `hyperslab` command, and the lines that follow it."""
    for command, *output in map(
        str.splitlines, re.split(r"^(?:\$ |(?=hyperslab ))", text.replace("\\\n", ""), flags=re.M)[1:]
    ):
        if command.startswith("hyperslab "):
            yield shlex.split(command, comments=True)[1:], output


def script(text):
    """Every block on its own lines, so that a traceback gives the line in the page."""
    code = ""
    for block in _BLOCK.finditer(text):
        kind, body = block.groups()
        if kind != "python":
            calls = [(words, output if kind == "console" else None) for words, output in shell_examples(body)]
            body = "".join(f"__import__('manual_commands').run{call}\n" for call in calls)
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + body
    return code


def test_the_site_builds_strictly_and_has_every_public_name(tmp_path):
    oracles.package("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    anchors = set(re.findall(r' id="([^"]+)"', (tmp_path / "api.html").read_text("utf-8")))
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    wanted = {words.replace(" ", "-") for words in commands()}
    for name in public_names():
        is_unnamed = name.cls and name.cls.__name__ != name.short
        anchor = f"{name.cls.__module__}.{name.cls.__name__}" if is_unnamed else f"hyperslab.{name.path}"
        # Python's protocols, and the methods that every mapping has, need no words.
        own = [it for it in name.members if it.short[0] != "_" and it.owner.__module__ != "collections.abc"]
        # mkdocstrings does not see the attributes that are assigned in a tuple, so a sentence names those.
        sentence = page.partition(f"::: {anchor}\n")[2].partition(":::")[0]
        wanted |= {anchor, *(f"{anchor}.{it.short}" for it in own if f"`{it.short}`" not in sentence)}
    assert wanted <= anchors, f"add these to docs/api.md: {sorted(wanted - anchors)}"


def test_every_public_name_has_a_docstring():
    names = [member for name in public_names() for member in (name, *name.members)]
    assert [name.path for name in names if not name.doc and not name.is_field] == []


def test_scripts_keep_line_numbers():
    assert script("a\n```python\nx\n```\n```sh\ny\n```\n```python\nz\n```\n") == "\n\nx\n\n\n\n\n\nz\n"


@pages_with(_FRAGMENT)
def test_fragments_parse(page):
    for code in _FRAGMENT.findall(page.read_text("utf-8")):
        ast.parse(code)


@pages_with(_SHELL_FRAGMENT)
def test_commands_in_fragments_have_their_options(page):
    for (name, *words), _ in shell_examples("".join(_SHELL_FRAGMENT.findall(page.read_text("utf-8")))):
        command = commands().get(f"hyperslab {name}", commands()["hyperslab ls"])
        known = {option for it in command.params for option in (*it.opts, *it.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known


@pages_with(_BLOCK)
def test_examples_run(page, tmp_path):
    code = script(page.read_text("utf-8"))
    assert not _OTHER_HOST.search(code), "fence an example that names another host as `python fragment`"
    if 'engine="hyperslab"' in code and not any(importlib.metadata.distributions(name="hyperslab")):
        pytest.skip("xarray finds its engines only in installed packages")
    for name in re.findall(r"^import (polars|pyFAI)", code, re.MULTILINE):
        oracles.package(name)
    source, folder = tmp_path / f"{page.stem}-page.py", tmp_path / "empty"
    source.write_text(code, "utf-8")
    (tmp_path / "manual_commands.py").write_text(_COMMAND_RUNNER)
    folder.mkdir()
    paths = [Path(hs.__file__).parents[1], *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths))}
    result = subprocess.run(
        [sys.executable, source], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr


def test_the_map_of_the_code_names_real_files():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`(_\w+/[\w/.]*|\w+/src/[\w/.]*)`", text)
    assert len(paths) > 30
    folders = {path: "python/hyperslab" if path.startswith("_") else "crates" for path in paths}
    assert [path for path, folder in folders.items() if not (ROOT / folder / path).exists()] == []
