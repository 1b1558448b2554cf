"""What a reader found out about a file travels in the metadata of its table's schema."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastmeta.data.files.cells import LEVELS
from fastmeta.errors import FileWarning, warn

_KEY = b"fastmeta"


def warn_about(path: str | os.PathLike[str], messages: Iterable[str]) -> None:
    for message in messages:
        warn(f"{Path(path).name}: {message}", FileWarning)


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


def with_origin(table: Any, origin: pa.Schema) -> Any:
    """A table made from a file's keeps what was detected, but not the notes on its columns."""
    if not (detected := detected_in(origin)):
        return table
    return table.replace_schema_metadata(with_report(table.schema, detected).metadata)


def has_undeclared_levels(schema: pa.Schema, position: int) -> bool:
    """Whether a reader gave this column its dictionary, in order of appearance."""
    is_text = schema.field(position).type == LEVELS
    return is_text and detected_in(schema).get("format") in ("csv", "excel", "parquet")
