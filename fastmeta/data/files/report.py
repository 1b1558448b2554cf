"""What a reader found out about a file travels in the metadata of its table's schema."""

import json
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from types import FrameType
from typing import Any

import pyarrow as pa

_KEY = b"fastmeta"


class FileWarning(UserWarning):
    """Some of a file's content was left out, or may not be read as its author meant."""


def warn_about(path: str | os.PathLike[str], messages: Iterable[str]) -> None:
    """Warn at the user's own line, and once, though a call such as fit_transform reads twice."""
    call, level = sys._getframe(), 1
    frame: FrameType | None = call
    for depth in count(2):
        if frame is None:
            break
        if frame.f_globals.get("__name__", "").partition(".")[0] in ("fastmeta", "sklearn"):
            call, level = frame, depth
        frame = frame.f_back
    for message in messages:
        # Kept by the call's outermost frame, so that it is forgotten when the call returns.
        said = call.f_locals.setdefault("_file_warnings", set())
        if (os.fspath(path), message) not in said:
            said.add((os.fspath(path), message))
            warnings.warn(f"{Path(path).name}: {message}", FileWarning, stacklevel=level)


def with_report(
    schema: pa.Schema,
    detected: Mapping[str, Any],
    remarks: Iterable[str] = (),
    warnings: Iterable[str] = (),
) -> pa.Schema:
    """``remarks`` describe an unusual form; ``warnings`` say that content was changed."""
    report = {"detected": dict(detected), "remarks": list(remarks), "warnings": list(warnings)}
    return schema.with_metadata({**(schema.metadata or {}), _KEY: json.dumps(report)})


def without_report(schema: pa.Schema) -> pa.Schema:
    return schema.with_metadata({k: v for k, v in (schema.metadata or {}).items() if k != _KEY})


def _report_of(schema: pa.Schema) -> Any:
    return json.loads((schema.metadata or {}).get(_KEY, "{}"))


def warnings_of(schema: pa.Schema) -> list[str]:
    return list(_report_of(schema).get("warnings", []))


def notes_of(schema: pa.Schema) -> list[str]:
    """What the reader skipped, assumed or changed in a file; nothing for a clean one."""
    return [*_report_of(schema).get("remarks", []), *warnings_of(schema)]


def detected_in(schema: pa.Schema) -> dict[str, Any]:
    """The format and dialect that a file was read with, as options of ``read``."""
    return dict(_report_of(schema).get("detected", {}))
