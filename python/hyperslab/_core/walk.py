"""Walks everything below a group: depth first, by name, through hard links only."""

from collections.abc import Iterator

from .._args.names import as_text, decode_name, encode_name
from .._args.types import Name
from .._native import Node
from .object import GROUP


def walk(start: Node, every_link: bool = False) -> Iterator[tuple[Name, Node | None]]:
    """Gives each object's relative path and node, once. With `every_link`, other links come with None."""
    seen = {start.address}
    stack = [("", start, iter(start.link_addresses()))]
    while stack:
        prefix, group, links = stack[-1]
        for name, address in links:
            path = prefix + (name if isinstance(name, str) else as_text(name))
            shown = path if path.isascii() else decode_name(encode_name(path))
            if address is None or address in seen:
                if every_link:
                    yield shown, None
                continue
            seen.add(address)
            node = group.get(name)
            yield shown, node
            if node.kind == GROUP:
                stack.append((path + "/", node, iter(node.link_addresses())))
                break
        else:
            stack.pop()
