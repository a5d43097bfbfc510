"""The groups and datasets of a committed version, which tell how their chunks are stored."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._args.types import Name, Shape
from .._core.dataset import Dataset
from .._core.group import Group
from .._core.iteration import chunk_slices
from .._core.object import DATASET, GROUP, Datatype, HLObject
from .._native import Node
from .._tables import ColumnTable, Table
from .export import export


def _of_store(name: str) -> Any:
    return property(lambda self: getattr(self._store(), name), doc=getattr(Dataset, name).__doc__)


class CommittedDataset(Dataset):
    """A virtual dataset that reports the chunks and filters of the dataset that it maps."""

    __slots__ = ()

    chunks = _of_store("chunks")
    compression = _of_store("compression")
    compression_opts = _of_store("compression_opts")
    filter_ids = _of_store("filter_ids")
    filter_names = _of_store("filter_names")
    scaleoffset = _of_store("scaleoffset")

    def _store(self) -> Dataset:
        path = self.attrs.get("raw_data")
        return Dataset._of(self._node.get(path) if isinstance(path, str) else self._node)

    def iter_chunks(
        self, sel: slice | int | Sequence[slice | int] | None = None
    ) -> Iterator[tuple[slice, ...]]:
        chunks: Shape = self._store()._required_chunks()
        return chunk_slices(self.shape, chunks, sel)

    def _copy_to(self, group: Group, path: Name, **options: bool) -> None:
        export(self, group, path, shallow=options["shallow"], with_attrs=not options["without_attrs"])


class CommittedTable(CommittedDataset, Table):
    __slots__ = ()


class CommittedColumnTable(ColumnTable):
    __slots__ = ()

    @property
    def group(self) -> Group:
        return CommittedGroup._of(self._node)

    def _copy_to(self, group: Group, path: Name, **options: bool) -> None:
        self.group._copy_to(group, path, **options)


class CommittedGroup(Group):
    __slots__ = ()

    def __getitem__(self, name: Any) -> Any:
        if type(name) is str and name[:1] != "/":
            return _wrap(self._node.get(name))
        return super().__getitem__(name)

    def get(self, name: Any, *args: Any, **kwds: Any) -> Any:
        found = super().get(name, *args, **kwds)
        return Group if found is CommittedGroup else found

    def visititems(self, func: Callable[[Any, Any], Any]) -> Any:
        return super().visititems(lambda path, member: func(path, _wrap(member._node)))

    def _copy_to(self, group: Group, path: Name, **options: bool) -> None:
        export(self, group, path, shallow=options["shallow"], with_attrs=not options["without_attrs"])


def _wrap(node: Node) -> HLObject:
    kind = node.kind
    if kind == DATASET:
        return (CommittedTable if node.is_table else CommittedDataset)._of(node)
    if kind == GROUP:
        return (CommittedColumnTable if node.is_column_table else CommittedGroup)._of(node)
    return Datatype._of(node)
