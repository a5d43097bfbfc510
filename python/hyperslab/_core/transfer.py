"""Reads and writes through any index, including those that the engine does not parse itself."""

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from .._args.dtypes import Empty, check_enum_dtype
from .._args.index import Plan, items_of, plan_index
from .._args.stored_selections import plan_stored
from .._args.types import Array, DType, Shape
from .._args.values import NUMBER_KINDS, ends_with, for_dtype, from_columns, is_broadcast, without_repeats
from .._native import Node, RegionReference, Selection
from .atomic import computed, in_one_state
from .strict import refuse_extra_fields, refuse_masked

Planner = Callable[[object, Shape], Plan]


def _split_fields(key: object) -> tuple[list[str], tuple[object, ...]]:
    items = items_of(key)
    names = [item for item in items if isinstance(item, str)]
    return names, tuple(item for item in items if not isinstance(item, str))


def fields_dtype(dtype: DType, names: Sequence[str]) -> DType:
    if dtype.names is None:
        raise ValueError("Field names only allowed for compound types")
    for name in names:
        if name not in dtype.names:
            raise ValueError(f"Field {name} does not appear in this type.")
    return np.dtype([(name, dtype[name]) for name in names])


def plan_key(node: Node, key: object, planner: Planner = plan_index) -> Plan:
    shape = node.shape
    if shape is None:
        raise TypeError("An empty dataset has no elements")
    only = key[0] if isinstance(key, tuple) and len(key) == 1 else key
    if not isinstance(only, RegionReference):
        return planner(key, shape)
    if node.dereference(only).identity != node.identity:
        raise ValueError("Region reference must point to this dataset")
    return plan_stored(Node.region(only), shape)


def _selection(plan: Plan) -> Selection | EllipsisType:
    return Selection(plan.axes, plan.points, plan.points_at) if plan.axes else ...


def read(node: Node, key: object, dtype: DType | None = None, planner: Planner = plan_index) -> Any:
    try:
        if (result := node.read(key, dtype)) is not NotImplemented:
            return result
    except TypeError:
        if dtype is None or not _selects_nothing(node, key):
            raise
    names, items = _split_fields(key)
    if node.shape is None:
        if len(items) > 1 or names or (items and items[0] is not Ellipsis):
            raise ValueError("Empty datasets cannot be sliced")
        return Empty(node.dtype)
    if names:
        records = read(node, items, fields_dtype(node.dtype if dtype is None else dtype, names), planner)
        return records[names[0]] if len(names) == 1 else records
    items = tuple(map(computed, items))
    return in_one_state(node, lambda: _plan_and_read(node, items, dtype, planner))


def _plan_and_read(node: Node, items: tuple[object, ...], dtype: DType | None, planner: Planner) -> object:
    plan = plan_key(node, items, planner)
    if not node.shape and plan.size == 0 and isinstance(items[0], RegionReference):
        return Empty(node.dtype if dtype is None else dtype)
    array = read_plan(node, plan, dtype)
    return array[()] if plan.axes and not array.ndim else array


def _selects_nothing(node: Node, key: object) -> bool:
    """Then, as in h5py, it does not matter that the type cannot be converted."""
    try:
        return plan_key(node, key).size == 0
    except (TypeError, ValueError, IndexError):
        return False


def is_enum_as_bool(stored: DType, wanted: DType) -> bool:
    """libhdf5 converts enums by name, and has no answer for these."""
    return wanted.kind == "b" and bool((check_enum_dtype(stored.base) or {}).keys() - {"FALSE", "TRUE"})


def read_plan(node: Node, plan: Plan, dtype: DType | None) -> Array:
    element = node.dtype if dtype is None else dtype
    if plan.size == 0:
        return np.zeros(plan.shape, element)
    array: Array = node.read(_selection(plan), dtype)
    return array.reshape(plan.shape + element.shape)


def write(
    node: Node,
    key: object,
    value: object,
    planner: Planner = plan_index,
    refuse_fractions: bool = False,
    dtype: DType | None = None,
) -> None:
    """`dtype` is the dataset's own, with more metadata."""
    dtype = node.dtype if dtype is None else dtype
    names = None
    if isinstance(key, str) or (dtype.names is not None and isinstance(key, tuple)):
        names, key = _split_fields(key)
    if names:
        refuse_masked(node, value)
        data = _for_fields(value, dtype, names)
    elif is_broadcast(value) and dtype.kind in NUMBER_KINDS:
        data = for_dtype(_fitted_once(value, plan_key(node, key, planner)), dtype)
    else:
        data = for_writing(node, value, dtype)
    if not node.write(key, data, refuse_fractions):
        items = tuple(map(computed, items_of(key)))
        with node.exclusive():
            write_plan(node, plan_key(node, items, planner), data, refuse_fractions)


def _fitted_once(view: Array, plan: Plan) -> Array:
    """The engine broadcasts again, and would let any length pass on those axes."""
    if plan.points is not None:
        return view
    _aligned(view.shape, plan.shape)
    return without_repeats(view)


def for_writing(node: Node, value: object, dtype: DType) -> Array:
    """`value` as whole elements of this dataset."""
    if type(value) is not np.ndarray:
        refuse_masked(node, value)
    if dtype.kind != "V":
        return for_dtype(value, dtype)
    if isinstance(value, np.ndarray | np.void) and value.dtype == dtype and not dtype.hasobject:
        return np.asarray(value, order="C")
    data = _for_elements(value, dtype)
    refuse_extra_fields(node, data.dtype, dtype.base)
    return data


def _for_elements(value: object, dtype: DType) -> Array:
    data = for_dtype(value, dtype)
    if dtype.subdtype is not None and not ends_with(data.shape, dtype.shape):
        raise TypeError(f"The last axes of the data, {data.shape}, must match the array type, {dtype.shape}")
    return data


def _for_fields(value: object, dtype: DType, names: list[str]) -> Array:
    if dtype.names is None:
        raise TypeError("Illegal slicing argument (not a compound dataset)")
    chosen = fields_dtype(dtype, names)
    given = getattr(getattr(value, "dtype", None), "names", None) or ()
    if all(name in given for name in names):
        records = np.asarray(value)
        return for_dtype(from_columns({name: records[name] for name in names}, records.shape), chosen)
    if len(names) == 1:
        field = dtype[names[0]]
        column = _for_elements(value, field)
        return from_columns({names[0]: column}, column.shape[: column.ndim - field.ndim])
    if given:
        raise ValueError(f"The data has the fields {given}, not all of {tuple(names)}")
    return for_dtype(value, chosen)


def write_plan(node: Node, plan: Plan, data: Array, refuse_fractions: bool = False) -> None:
    element = node.dtype.shape
    given = data.shape[: data.ndim - len(element)]
    native = plan.native_shape
    # h5py takes a value for each point in any shape.
    is_flat = plan.points is not None and len(plan.shape) == 1 and math.prod(given) == plan.size
    lengths = plan.shape if is_flat else _aligned(given, plan.shape)
    if plan.size == 0:
        return
    # The engine broadcasts without making a copy, but each object needs a place of its own in the file.
    can_broadcast = not node.dtype.hasobject
    if can_broadcast and [n for n in plan.shape if n != 1] == [n for n in native if n != 1]:
        long = iter([length for length, wanted in zip(lengths, plan.shape, strict=True) if wanted != 1])
        data = data.reshape(tuple(1 if length == 1 else next(long) for length in native) + element)
    elif can_broadcast and math.prod(lengths) == 1:
        data = data.reshape(element)
    else:
        spread = np.broadcast_to(data.reshape(lengths + element), plan.shape + element)
        data = np.ascontiguousarray(spread).reshape(native + element)
    node.write(_selection(plan), data, refuse_fractions)


def _aligned(given: Shape, wanted: Shape) -> Shape:
    """`given` with the rank of `wanted`, to which it must broadcast."""
    padded = (1,) * (len(wanted) - len(given)) + given
    extra = len(padded) - len(wanted)
    if any(n not in (1, m) for n, m in zip(padded, (1,) * extra + wanted, strict=True)):
        raise TypeError(f"Can't broadcast {given} -> {wanted}")
    return padded[extra:]


def numpy_index(plan: Plan) -> tuple[Array | slice | EllipsisType, ...]:
    """Picks the same elements of an array in the same order: as a view, if slices can."""
    ranges = [axis for axis in plan.axes if isinstance(axis, range)]
    if len(ranges) < len(plan.axes):
        return tuple(plan.coordinates().T)
    return (*(slice(axis.start, None if axis.stop < 0 else axis.stop, axis.step) for axis in ranges), ...)


def read_direct(node: Node, out: Array, source_key: object, out_key: object) -> None:
    if not (isinstance(out, np.ndarray) and out.flags.c_contiguous and out.flags.writeable):
        raise TypeError("Array must be C-contiguous and writable")
    source_key = () if source_key is None else source_key
    numpy_converts = out.dtype.kind == "b" and is_enum_as_bool(node.dtype, out.dtype)
    if out_key is None and out.size and not numpy_converts and node.read_into(source_key, out):
        return
    in_one_state(
        node, lambda: _read_between_plans(node, out, plan_key(node, source_key), out_key, numpy_converts)
    )


def _read_between_plans(node: Node, out: Array, source: Plan, out_key: object, numpy_converts: bool) -> None:
    element = node.dtype.shape
    if not ends_with(out.shape, element):
        raise TypeError(f"The last axes of the array, {out.shape}, must match the array type, {element}")
    target = plan_index(() if out_key is None else out_key, out.shape[: out.ndim - len(element)])
    lengths = _aligned(source.shape, target.shape)
    if target.size == 0:
        return
    index = numpy_index(target)
    part = out[index]
    is_plain_view = index[-1] is Ellipsis and part.flags.c_contiguous and not element
    if (
        is_plain_view
        and not numpy_converts
        and lengths == target.shape
        and node.read_into(_selection(source), part.reshape(source.native_shape))
    ):
        return
    dtype = None if numpy_converts or out.dtype == node.dtype.base else np.dtype((out.dtype, element))
    values = read_plan(node, source, dtype).reshape(lengths + element)
    out[index] = np.broadcast_to(values, target.shape + element).reshape(part.shape)


def write_direct(node: Node, array: Array, array_key: object, key: object) -> None:
    if node.shape is None:
        raise TypeError("Empty datasets cannot be written to")
    if array_key is not None:
        source = plan_index(array_key, array.shape)
        array = array[numpy_index(source)].reshape(source.shape)
    write(node, () if key is None else key, array)
