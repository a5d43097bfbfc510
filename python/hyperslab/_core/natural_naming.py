"""Natural naming: `file.root.run1.image` for `file["run1/image"]`."""

from collections.abc import Hashable, Iterator
from typing import Any

from .._args.types import Name
from .group import Group


class NaturalGroup:
    """A group whose only attributes are its members, so that no method hides one. `[]` takes any name."""

    __slots__ = ("__group",)

    def __init__(self, group: Group) -> None:
        self.__group = group

    def __getitem__(self, name: Name) -> Any:
        member = self.__group[name]
        return NaturalGroup(member) if isinstance(member, Group) else member

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args, name=name, obj=self) from None

    def __dir__(self) -> list[str]:
        return self.__group._ipython_key_completions_()

    def _ipython_key_completions_(self) -> list[str]:
        return dir(self)

    def _repr_html_(self) -> str:
        return self.__group._repr_html_()

    def __contains__(self, name: Name) -> bool:
        return name in self.__group

    def __iter__(self) -> Iterator[Name]:
        return iter(self.__group)

    def __len__(self) -> int:
        return len(self.__group)

    def __eq__(self, other: object) -> bool:
        return self.__group == (other.__group if isinstance(other, NaturalGroup) else other)

    def __hash__(self) -> int:
        return hash(self.__group)

    def __reduce__(self) -> tuple[object, ...]:
        return NaturalGroup, (self.__group,)

    def __dask_tokenize__(self) -> Hashable:
        return "natural", self.__group.__dask_tokenize__()

    def __repr__(self) -> str:
        return repr(self.__group)
