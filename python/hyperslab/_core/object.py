"""What groups, datasets and named types have in common."""

import copyreg
import posixpath
from collections.abc import Collection, Hashable
from typing import Any, ClassVar, Self

from .. import _native
from .._args.names import as_text
from .._args.stored_selections import plan_stored, store_plan
from .._args.types import DType, Index, Name, Shape
from .._native import Handle, Node, Reference, RegionReference
from . import hooks, opening
from .attributes import AttributeManager
from .transfer import plan_key

GROUP, DATASET, NAMED_TYPE = range(3)


class HLObject:
    """An object in a file. Two are equal if they are the same object, under whatever names."""

    __slots__ = ("__weakref__", "_node")
    _KIND: ClassVar[int]
    _node: Node

    def __init__(self, bind: "hooks.ids.ObjectID") -> None:
        if not isinstance(bind, hooks.ids.ObjectID) or bind._node.kind != self._KIND:
            raise ValueError(f"{bind!r} is not the identifier of a {type(self).__name__}")
        self._node = bind._node

    @classmethod
    def _of(cls, node: Node) -> Self:
        instance = object.__new__(cls)
        instance._node = node
        return instance

    @property
    def name(self) -> Any:
        """The absolute path by which it was reached, or None if it has no name."""
        return self._node.path

    @property
    def file(self) -> "hooks.file.File":
        """The file that holds it."""
        return hooks.file.File._of(self._node.handle.root())

    @property
    def parent(self) -> "hooks.group.Group":
        """The group through which it was reached."""
        with self._node.shared():
            path = self._node.path
            if path is None:
                raise ValueError("Parent of an anonymous object is undefined")
            return hooks.group.Group._of(self._node.get(posixpath.dirname(as_text(path))))

    @property
    def id(self) -> "hooks.ids.ObjectID":
        """The low-level identifier."""
        return hooks.ids.ObjectID(self._node)

    @property
    def attrs(self) -> AttributeManager:
        """Its attributes."""
        return AttributeManager(self)

    @property
    def ref(self) -> Reference:
        """A reference to store in a dataset or an attribute. `file[ref]` gives the object again."""
        return self._node.reference()

    @property
    def regionref(self) -> "Regions":
        """Index it like the dataset to make a reference to those elements."""
        return Regions(self._node)

    def __bool__(self) -> bool:
        return self._node.handle.is_open

    def __eq__(self, other: object) -> bool:
        if isinstance(other, HLObject):
            return self._node.identity == other._node.identity
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._node.identity)

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (type(self), *_whereabouts(self._node))

    def __dask_tokenize__(self) -> Hashable:
        return hooks.dask.token(self)

    def _repr_html_(self) -> str:
        return hooks.notebooks.render(self)

    def _copy_to(self, group: "hooks.group.Group", path: Name, **options: bool) -> None:
        group._node.copy(self._node, path, **options)

    def _base_name(self) -> str | None:
        path = self._node.path
        return None if path is None else posixpath.basename(posixpath.normpath(as_text(path)))


def _whereabouts(node: Node) -> tuple[object, ...]:
    """The arguments of `_open_node`."""
    handle = node.handle
    if not handle.is_open:
        raise TypeError("Cannot pickle an object of a closed file")
    if handle.writable:
        raise TypeError("Cannot pickle an object of a file that is open for writing; open it with mode 'r'")
    location = handle.path or opening.source_of(handle)
    if location is None:
        raise TypeError("Cannot pickle an object of a file that was not opened by its path or URL")
    if node.path is None:
        raise TypeError("Cannot pickle an object that has no name")
    # A master file that links here has the masks of the frames.
    linked_from = [path for _, path in _native.referrers(node) if path is not None]
    return location, handle.options, node.path, linked_from, hooks.dask.mark(node)


def _open_node(
    location: object, options: dict[str, Any], path: Name, linked_from: list[str], _mark: Hashable
) -> Node:
    opener = Handle if isinstance(location, str) else opening.open_remote
    root = opener(location, "r", **options).root()
    _native.restore_referrers(root, linked_from)
    return root.get(path)


def _reopen(cls: type[HLObject], *whereabouts: Any) -> HLObject:
    node = _open_node(*whereabouts)
    if node.kind != cls._KIND:
        raise TypeError(f"{node.path!r} in {node.handle.filename} is no longer a {cls.__name__}")
    return cls._of(node)


# So whatever holds a node pickles too: views, attributes, axes and identifiers.
copyreg.pickle(Node, lambda node: (_open_node, _whereabouts(node)))


class Regions:
    """Makes region references when it is indexed, and describes them."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, key: Index) -> RegionReference:
        if self._node.kind != DATASET:
            raise TypeError("Region references can only be made to datasets")
        return self._node.region_reference(store_plan(plan_key(self._node, key)))

    def shape(self, ref: RegionReference) -> Shape | None:
        """The shape of the dataset that the reference points into."""
        return self._node.dereference(ref).shape

    def selection(self, ref: RegionReference) -> Shape | None:
        """The shape of the elements that the reference points to."""
        shape = self.shape(ref)
        return None if shape is None else plan_stored(Node.region(ref), shape).shape


class Datatype(HLObject):
    """A type stored under a name. Make one by assigning a dtype to a name in a group."""

    __slots__ = ()
    _KIND = NAMED_TYPE

    @property
    def dtype(self) -> DType:
        """NumPy's equivalent of the type."""
        return self._node.dtype

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 named type>"
        name = self._base_name()
        label = '("anonymous")' if name is None else f'"{name}"'
        return f"<HDF5 named type {label} (dtype {self.dtype.str})>"


def copy_attributes(source: HLObject, target: HLObject, skipped: Collection[Name] = ()) -> None:
    for name in source.attrs:
        if name not in skipped:
            target.attrs.create(name, source.attrs[name], dtype=source.attrs.get_id(name).dtype)
