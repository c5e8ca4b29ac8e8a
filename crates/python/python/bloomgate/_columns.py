"""Brings the argument of a batch call into a form that the native code reads. It imports no library."""

import sys
from importlib.util import find_spec
from typing import Any, Literal

Form = Literal["arrow", "numpy", "column of objects", "iterable"]


def adapt(keys: Any) -> tuple[Form, Any]:
    if isinstance(keys, str | bytes | bytearray | memoryview):
        raise TypeError("this call takes many keys, and would read one as its characters; put it in a list")
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and isinstance(keys, pandas.DataFrame):
        # Arrow would take an index for another part of the key.
        return "arrow", keys.reset_index(drop=True)
    if pandas and isinstance(keys, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        column = pandas.Series(keys, copy=False)
        is_numpy = numpy is not None and isinstance(column.dtype, numpy.dtype)
        if not is_numpy and find_spec("pyarrow"):
            return "arrow", column
        is_plain = is_numpy and column.dtype.kind != "O"
        keys = column.to_numpy() if is_plain else column.to_numpy(dtype=object, na_value=None)
    if numpy and isinstance(keys, numpy.ndarray):
        if keys.ndim != 1:
            raise TypeError(f"an array of keys has one dimension, not {keys.ndim}")
        if keys.dtype.kind in "OT" or isinstance(keys, numpy.ma.MaskedArray):
            return "column of objects", keys.tolist()
        return "numpy", numpy.ascontiguousarray(keys, dtype=keys.dtype.newbyteorder("="))
    is_arrow = hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__")
    return "arrow" if is_arrow else "iterable", keys
