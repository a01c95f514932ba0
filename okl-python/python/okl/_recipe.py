"""What a kernel is built from, in the form that the compiled module reads."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._interop import plain_number

StrPath = str | os.PathLike[str]
Properties = str | Mapping[str, Any]


@dataclass(frozen=True)
class Recipe:
    """A source, a kernel's name and the options. With no `text`, the source is the file at `path`."""

    path: StrPath
    text: str | None
    name: str
    properties: str
    defines: tuple[tuple[str, str], ...]
    include_paths: tuple[StrPath, ...]
    compiler_flags: str | None


def properties_text(properties: Properties) -> str:
    """OCCA's property string for a string or a mapping."""
    if isinstance(properties, str):
        return properties
    return json.dumps(dict(properties), ensure_ascii=False, default=os.fspath)


def macro_text(name: str, value: object) -> str:
    """C source for a macro's value: a string as it is, a number as a literal, and a dtype as its C type."""
    if isinstance(value, str):
        return value

    number = plain_number(value)
    if isinstance(number, int):
        return str(int(number))
    if number is not None:
        if math.isfinite(number):
            return repr(number)
        if math.isnan(number):
            return "NAN"
        return "INFINITY" if number > 0 else "(-INFINITY)"

    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    c_type = _native.c_type(str(value).removeprefix("torch."))
    if c_type is None:
        raise TypeError(f"the macro `{name}` must be a string, a number or a dtype that OKL has, not {value!r}")
    return c_type
