"""Each folder of the package uses only those below it, and no modules import each other in a circle."""

import ast
import graphlib
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "python"
# From the bottom. Folders in one row do not know each other.
LAYERS = [
    ["_native"],
    ["_args"],
    ["_core"],
    ["h5py", "_tables"],
    ["_versions", "frames", "_tools"],
    ["_integrations"],
    ["__init__"],
    ["_cli"],
    ["__main__"],
]
LEVEL = {folder: level for level, row in enumerate(LAYERS) for folder in row}
# It names higher modules for the type checker alone.
HOOKS = "hyperslab._core.hooks"


def imports_in(source):
    """What each module imports from the package: at the top, in a function or for annotations."""
    paths = {
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
        for path in source.glob("hyperslab/**/*.py*")
        if path.suffix in (".py", ".pyi")
    }
    graph = {}
    for module, path in paths.items():
        names = named_by(ast.parse(path.read_text()), path.relative_to(source).parent.parts)
        graph[module] = {name if name in paths else name.rpartition(".")[0] for name in names} & paths.keys()
    return graph | {HOOKS: set()}


def named_by(tree, package):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, (*start, node.module, alias.name))) for alias in node.names)


def folder_of(module):
    return f"{module}.__init__".split(".")[1]


def upward_imports(graph):
    return sorted(
        (user, used)
        for user in graph
        for used in graph[user]
        if folder_of(used) != folder_of(user) and LEVEL[folder_of(used)] >= LEVEL[folder_of(user)]
    )


def test_each_folder_uses_only_those_below_it():
    assert upward_imports(imports_in(SOURCE)) == []


def test_no_modules_import_each_other_in_a_circle():
    order = list(graphlib.TopologicalSorter(imports_in(SOURCE)).static_order())
    assert order.index("hyperslab._core.dataset") < order.index("hyperslab._core.group")


def test_an_import_inside_a_function_counts(tmp_path):
    for name, code in {
        "_core": "def f():\n from .._tables import a",
        "_tables": "import hyperslab._core.a",
    }.items():
        (tmp_path / "hyperslab" / name).mkdir(parents=True)
        (tmp_path / "hyperslab" / name / "a.py").write_text(code)
    graph = imports_in(tmp_path)
    assert upward_imports(graph) == [("hyperslab._core.a", "hyperslab._tables.a")]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()
