"""Records as a pandas DataFrame."""

from typing import Any

import numpy as np

from .._aliases import Array
from .._dtypes import check_string_dtype
from .._extras import require
from .columns import leaves


def to_pandas(records: Array) -> Any:
    pandas = require("pandas", "tables", "A DataFrame")
    return pandas.DataFrame({path: _series(values) for path, values in leaves(records)}, copy=False)


def _series(values: Array) -> Array:
    dtype = values.dtype
    if values.ndim > 1:
        return np.fromiter(values, object, len(values))
    text = check_string_dtype(dtype)
    if text and text.encoding == "utf-8":
        return np.fromiter(map(bytes.decode, values.tolist()), object, len(values))
    return values.astype(object if dtype.kind in "OSV" else dtype.newbyteorder("="))
