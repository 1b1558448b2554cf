"""The tables that ``fastmeta characterize`` is given: files, a manifest, or both."""

from pathlib import Path

from fastmeta.data.manifest import Entry, read_manifest


def entries_of(
    files: list[Path] | None, manifest: Path | None, target: str | None
) -> tuple[list[Entry], list[Entry]]:
    """The tables to measure, and all that the manifest lists.

    Files are as the manifest describes them, and ``target`` serves those that it lacks.
    """
    listed = read_manifest(manifest) if manifest else []
    if not files:
        return listed, listed
    by_path = {entry.path.resolve(): entry for entry in listed}
    by_name = {Path(entry.name).name: entry for entry in listed}
    entries = []
    for path in files:
        known = by_path.get(path.resolve()) or by_name.get(path.name)
        if listed and not known and target is None:
            raise ValueError(f"{path} is not in the manifest. Add it, or give --target.")
        entries.append((known or Entry("", path, target))._replace(name=str(path), path=path))
    return entries, listed
