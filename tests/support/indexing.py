"""What an index should give, worked out with NumPy."""

import numpy as np


def in_order(array, index):
    """NumPy's result. Beside one index array, the numbers are applied first, on their own."""
    items = index if isinstance(index, tuple) else (index,)
    if sum(np.ndim(item) > 0 or isinstance(item, bool | np.bool_) for item in items) != 1:
        return array[index]
    is_number = [np.ndim(item) == 0 and np.asarray(item).dtype.kind in "iu" for item in items]
    if not any(is_number):
        return array[index]
    numbers, others = [], []
    for item, is_one in zip(items, is_number, strict=True):
        if is_one:
            numbers.append(int(item))
            continue
        others.append(item)
        if item is not None:
            axes = np.ndim(item) if np.asarray(item).dtype == bool else 1
            numbers += [item] if item is ... else [slice(None)] * axes
    return array[tuple(numbers)][tuple(others)]
