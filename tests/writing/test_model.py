"""Random edits through hyperslab and h5py in turn, checked against a model of dicts and arrays."""

import copy
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import strategies
from support.data import values
from support.editing import assert_h5py_can_dismantle
from support.snapshot import assert_readers_agree
from support.values import assert_same

NAMES = st.sampled_from(["a", "b", "c", "é", "long" * 40])
DTYPES = st.sampled_from(["<i4", ">f8", "u1", "i2,f4"]).map(np.dtype) | st.just(h5py.string_dtype("ascii"))
CHOICES = st.integers(0, 1000)


@dataclass(eq=False)
class Node:
    attrs: dict = field(default_factory=dict)
    children: dict | None = None
    array: np.ndarray | None = None
    maxshape: tuple | None = None


def walk(node, path=""):
    yield path or "/", node
    for name, child in (node.children or {}).items():
        yield from walk(child, f"{path}/{name}")


def assert_matches(actual, node):
    assert_same(dict(actual.attrs), node.attrs)
    if node.children is None:
        assert_same(actual[...], node.array)
        return
    assert sorted(actual) == sorted(node.children)
    for name, child in node.children.items():
        assert_matches(actual[name], child)


def blank(shape, dtype):
    return np.full(shape, b"", dtype) if dtype.kind == "O" else np.zeros(shape, dtype)


class Edits(RuleBasedStateMachine):
    def __init__(self, origin):
        super().__init__()
        self.path = Path(tempfile.mkdtemp()) / "file.h5"
        self.libver = None if origin == "hyperslab" else origin
        self.library = hs if origin == "hyperslab" else h5py
        self.file = self.library.File(self.path, "w", libver=self.libver)
        self.root = Node(children={})
        self.create_dataset(0, "a", np.dtype("i4"), (9, 4), {"chunks": (2, 3), "maxshape": (None, 4)})
        self.reopen(hs)

    def teardown(self):
        self.file.close()
        try:
            assert_readers_agree(self.path)
            assert_h5py_can_dismantle(self.path)
        finally:
            shutil.rmtree(self.path.parent)

    def pick(self, choice, wanted=lambda node: True):
        found = [(path, node) for path, node in walk(self.root) if wanted(node)]
        return found[choice % len(found)] if found else (None, None)

    def vacancy(self, choice, name):
        """A group, with `name` made unique in it."""
        path, group = self.pick(choice, lambda node: node.children is not None)
        while name in group.children:
            name += "'"
        return self.file[path], group.children, name

    def create_dataset(self, place, name, dtype, shape, options):
        group, children, name = self.vacancy(place, name)
        group.create_dataset(name, shape, dtype, **options)
        children[name] = Node(array=blank(shape, dtype), maxshape=options.get("maxshape"))

    @rule(place=CHOICES, name=NAMES, dtype=DTYPES, shape=strategies.shapes, data=st.data())
    def add_dataset(self, place, name, dtype, shape, data):
        self.create_dataset(place, name, dtype, shape[:3], data.draw(strategies.layouts(shape[:3])))

    @rule(place=CHOICES, name=NAMES, track_order=st.booleans())
    def add_group(self, place, name, track_order):
        group, children, name = self.vacancy(place, name)
        group.create_group(name, track_order=track_order)
        children[name] = Node(children={})

    @rule(target_choice=CHOICES, place=CHOICES, name=NAMES, count=st.sampled_from([1, 1, 10]))
    def add_hard_links(self, target_choice, place, name, count):
        path, node = self.pick(target_choice, lambda node: node.children is None)
        for _ in range(count if node else 0):
            group, children, name = self.vacancy(place, name)
            group[name], children[name] = self.file[path], node

    @rule(choice=CHOICES, seed=strategies.seeds, data=st.data())
    def write(self, choice, seed, data):
        path, node = self.pick(choice, lambda node: node.array is not None and node.array.size)
        if node:
            starts = [data.draw(st.integers(0, length - 1)) for length in node.array.shape]
            box = tuple(slice(start, None, data.draw(st.integers(1, 2))) for start in starts)
            self.file[path][box] = node.array[box] = values(node.array[box].shape, node.array.dtype, seed)

    @rule(choice=CHOICES, data=st.data())
    def resize(self, choice, data):
        path, node = self.pick(choice, lambda node: node.maxshape)
        if node:
            shape = tuple(data.draw(st.integers(0, limit or 12)) for limit in node.maxshape)
            self.file[path].resize(shape)
            kept = tuple(slice(min(pair)) for pair in zip(shape, node.array.shape, strict=True))
            old, node.array = node.array, blank(shape, node.array.dtype)
            node.array[kept] = old[kept]

    @rule(
        choice=CHOICES, name=NAMES, size=st.sampled_from([0, 1, 300, 3000]), count=st.sampled_from([1, 1, 10])
    )
    def set_attributes(self, choice, name, size, count):
        path, node = self.pick(choice)
        for number in range(count):
            value = values(size, "i2", choice) if number % 2 == choice % 2 else "é" * size
            self.file[path].attrs[f"{name}{number}"] = node.attrs[f"{name}{number}"] = value

    @rule(choice=CHOICES, step=st.integers(1, 4))
    def delete_attributes(self, choice, step):
        path, node = self.pick(choice, lambda node: node.attrs)
        for name in list(node.attrs)[::step] if node else []:
            del self.file[path].attrs[name], node.attrs[name]

    @rule(choice=CHOICES, place=CHOICES, action=st.sampled_from(["delete", "move", "copy"]))
    def rearrange(self, choice, place, action):
        parent_path, parent = self.pick(choice, lambda node: node.children)
        if not parent:
            return
        old_name = sorted(parent.children)[place % len(parent.children)]
        source, node = f"{parent_path.rstrip('/')}/{old_name}", parent.children[old_name]
        group, children, name = self.vacancy(place, "moved")
        if action == "delete":
            del self.file[source], parent.children[old_name]
        elif action == "copy":
            self.file.copy(source, group, name)
            children[name] = copy.deepcopy(node)
        elif all(inner.children is not children for _, inner in walk(node)):
            self.file.move(source, f"{group.name.rstrip('/')}/{name}")
            children[name] = parent.children.pop(old_name)

    @rule()
    def flush(self):
        self.file.flush()
        self.committed = copy.deepcopy(self.root)

    @precondition(lambda self: self.library is hs)
    @rule()
    def rollback(self):
        self.file.rollback()
        self.root = copy.deepcopy(self.committed)

    @rule(library=st.sampled_from([hs, h5py]))
    def reopen(self, library):
        self.file.close()
        for reader in (h5py, hs):
            with reader.File(self.path, "r") as file:
                assert_matches(file, self.root)
        self.library, self.file = library, library.File(self.path, "r+", libver=self.libver)
        self.committed = copy.deepcopy(self.root)

    @invariant()
    def the_writer_sees_its_own_edits(self):
        if self.library is hs:
            assert_matches(self.file, self.root)


@pytest.mark.parametrize("origin", ["hyperslab", "earliest", "latest"])
def test_random_edits(origin):
    effort = settings(max_examples=settings().max_examples // 2, stateful_step_count=30)
    run_state_machine_as_test(lambda: Edits(origin), settings=effort)
