"""The files of a folder that holds one table."""

import os
import re
from pathlib import Path

from fastmeta.data.files.text import file_error

# Their folders keep the files of deleted and changed rows too.
_VERSIONED = {
    "_delta_log": "a Delta Lake table. Open it with deltalake.DeltaTable(path).to_pyarrow_table()",
    ".hoodie": "a Hudi table. Export it as plain Parquet",
    "metadata/*.metadata.json": "an Iceberg table. Open it with pyiceberg",
}


def files_in(folder: Path) -> list[Path]:
    """At any depth, also behind links, but for those that lead in a circle."""
    files = []
    for root, subfolders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(root)
        if subfolders:
            above = {place.resolve() for place in (here, *here.parents)}
            subfolders[:] = [name for name in subfolders if (here / name).resolve() not in above]
        files += [here / name for name in names]
    return files


def _raise(error: OSError) -> None:
    """Rows must not vanish with a subfolder that is closed to us, unless it is bookkeeping."""
    if Path(error.filename).name[:1] not in "._":
        raise error


def _in_natural_order(path: Path) -> list[str | int]:
    """part.2 comes before part.10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _is_parquet(path: Path) -> bool:
    if {".parquet", ".parq", ".pq"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def parts_in(folder: Path) -> list[Path]:
    """Names that start with _ or . are bookkeeping, by the convention of Spark and Arrow."""
    depth = len(folder.parts)
    visible = [p for p in files_in(folder) if not any(name[0] in "._" for name in p.parts[depth:])]
    parts = sorted(filter(_is_parquet, visible), key=_in_natural_order)
    if not parts:
        raise file_error(folder, None, "the folder holds no Parquet file. Name a file in it.")
    for place in parts[0].absolute().parents:
        for sign, what in _VERSIONED.items():
            if any(place.glob(sign)):
                raise file_error(place, None, f"this is {what}. Its files hold deleted rows too.")
        # The folder may be one partition of such a table, or Iceberg's data.
        if folder.absolute().is_relative_to(place) and not re.fullmatch("data|.+=.*", place.name):
            break
    return parts
