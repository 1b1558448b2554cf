"""A text file as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import platform
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fastmeta.data.files.encoding import narrow_encoding, wide_encoding
from fastmeta.errors import format_bytes
from fastmeta.progress import Report

Item = TypeVar("Item")

MAX_LINE_BYTES = 64_000_000
MAX_COLUMNS = 1_000_000
BLOCK_BYTES = 8 << 20

_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
CHANGED = "the file changed while it was being read. Try again once it is whole."


class Lines(NamedTuple):
    """Whole lines, and the number in the file of the first."""

    data: bytes
    first: int
    offset: int | None = None
    """Where the file has these very bytes; None if it is compressed or in another encoding."""

    def number_at(self, offset: int) -> int:
        return self.first + self.data.count(b"\n", 0, offset)

    def from_line(self, number: int) -> "Lines":
        if number <= self.first:
            return self
        return Lines(
            b"".join(self.data.split(b"\n", number - self.first)[number - self.first :]), number
        )


def shown(text: str, limit: int = 40) -> str:
    """A name or a cell as a message shows it: short, and with no control character."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def file_error(path: Path, line: int | None, problem: str) -> ValueError:
    name = str(path) if str(path).isprintable() else repr(str(path))
    return ValueError(f"{name}{f', line {line:,}' if line else ''}: {problem}")


class Stamp:
    """Tells whether a file is still the one that an earlier pass read."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._host, self._state = platform.node(), self._current()

    def _current(self) -> tuple[int, int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def check(self) -> None:
        # A worker on another machine may have its own copy, of which only the size is the same.
        known = 3 if platform.node() == self._host else 1
        if self._current()[:known] != self._state[:known]:
            raise file_error(self._path, None, CHANGED)


def _is_document(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def _only_member(path: Path, archive: zipfile.ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise file_error(path, None, f"the archive holds {len(names)} files. Unpack it first.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise file_error(path, None, "the archive cannot be opened. Unpack it first.") from None


def after_last_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


class TextFile:
    """A file that can be read again and again. ``encoding`` is settled by reading it."""

    def __init__(
        self, path: Path, encoding: str | None = None, content: bytes | None = None
    ) -> None:
        self.path = path
        # A pipe can be read only once.
        self._content = content or (None if path.is_file() else path.read_bytes())
        self._stamp = Stamp(path) if self._content is None else None
        self._position = 0
        with self.open() as stream:
            self.start = self._read(stream, 4096, 1)
        self.encoding = encoding or wide_encoding(self.start)
        self.warnings: list[str] = []
        self.origin: dict[str, str] = {}  # The options that give this text, if it was converted.

    def check_unchanged(self) -> None:
        if self._stamp:
            self._stamp.check()

    def content_unless_plain(self) -> bytes | None:
        """The decompressed bytes, unless they can be read from the path as they are."""
        with self.open() as read:
            return self._read(read, 1 << 62, 0) if self.compressed else self._content

    def error(self, line: int | None, problem: str) -> ValueError:
        return file_error(self.path, line, problem)

    @contextmanager
    def open(self) -> Iterator[Callable[[int], bytes]]:
        """Yield ``read(size)`` of the decompressed bytes. The content decides, not the name."""
        self.check_unchanged()
        with ExitStack() as stack:
            stored = self.path.open("rb") if self._content is None else io.BytesIO(self._content)
            magic = stack.enter_context(stored).read(10)
            stored.seek(0)
            stream: Any = stored
            if magic.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=stored)
            elif magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
                stream = stack.enter_context(bz2.open(stored))
            elif magic.startswith(b"\xfd7zXZ\x00"):
                stream = stack.enter_context(lzma.open(stored))
            elif magic.startswith(b"\x28\xb5\x2f\xfd"):
                stream = pa.CompressedInputStream(stored, "zstd")
            elif magic.startswith(b"PK\x03\x04"):
                if not zipfile.is_zipfile(stored):
                    raise self.error(None, "the archive is cut short or damaged. Copy it again.")
                if _is_document(archive := zipfile.ZipFile(stored)):
                    stored.seek(0)
                else:
                    stream = _only_member(self.path, archive)
            self.compressed = stream is not stored

            def read(size: int) -> bytes:
                # Small steps through compressed data tell nearly which line is damaged.
                piece: bytes = getattr(stream, "read1", stream.read)(size)
                self._position = stored.tell()
                return piece

            yield read
        self.check_unchanged()

    def _read(self, read: Callable[[int], bytes], size: int, line: int) -> bytes:
        pieces: list[bytes] = []
        try:
            while size > 0 and (piece := read(min(size, 1 << 26))):
                pieces.append(piece)
                size -= len(piece)
        except _DAMAGE as error:
            line += sum(piece.count(b"\n") for piece in pieces) if line else 0
            problem = f"the file is cut short or damaged ({error}). Copy it again."
            raise self.error(line, problem) from None
        return b"".join(pieces)

    def blocks(
        self, size: int | None = None, cut: Callable[[bytes], int] = after_last_line, first: int = 1
    ) -> Iterator[Lines]:
        """Blocks of about ``size`` bytes from line ``first`` on, ended where ``cut`` says."""
        if not self.encoding and len(set(_BINARY.findall(self.start))) > 4:
            raise self.error(None, "this is neither text nor Parquet. Is it the right file?")
        wide = self.encoding and "\n".encode(self.encoding)[-2:] not in (b"\n", b"\xbf\n")
        decoder = codecs.getincrementaldecoder(str(self.encoding))() if wide else None
        line, rest, old_mac = 1, b"", None
        with self.open() as read:
            while True:
                piece = self._read(
                    read, max(min(size or BLOCK_BYTES, BLOCK_BYTES), len(rest)), line
                )
                ended = not piece
                if decoder:
                    piece = self._decoded(decoder, piece, line + rest.count(b"\n"))
                data = rest + piece
                if old_mac is None and (b"\n" in data or b"\r" in data[: None if ended else -1]):
                    old_mac = data.count(b"\r", 0, 1 << 20) > 3 * data.count(b"\n", 0, 1 << 20)
                if old_mac:
                    data = data.replace(b"\r", b"\n")
                if line < first:  # Quotes in a title must not count when blocks are cut.
                    *skipped, data = data.split(b"\n", first - line)
                    line += len(skipped)
                    data = b"" if ended and line < first else data
                end = len(data) if ended else cut(data)
                as_stored = not (self.compressed or decoder or old_mac or self._content)
                offset = self._position - len(data) if as_stored else None
                block, rest = Lines(data[:end], line, offset), data[end:]
                if block.data:
                    line += int(np.count_nonzero(np.frombuffer(block.data, np.uint8) == 10))
                    yield self._checked(block if decoder else self._as_utf8(block))
                if len(rest) > MAX_LINE_BYTES:
                    limit = format_bytes(MAX_LINE_BYTES)
                    problem = f"the row is longer than the limit of {limit}. Is a quote left open?"
                    raise self.error(line, problem)
                if ended:
                    return

    def reported(self, items: Iterable[Item], report: Report) -> Iterator[Item]:
        """Items that come from reading the file, with word of how many stored bytes are done."""
        size = self.path.stat().st_size if self._content is None else len(self._content)
        for item in items:
            report(self._position, size)
            yield item

    def block_at(self, offset: int, size: int, first: int) -> Lines:
        with self.path.open("rb") as file:
            file.seek(offset)
            block = Lines(file.read(size), first, offset)
        self.check_unchanged()
        return block

    def _decoded(self, decoder: codecs.IncrementalDecoder, piece: bytes, line: int) -> bytes:
        try:
            return decoder.decode(piece, final=not piece).encode()
        except UnicodeError as error:
            raise self._not_encoded(
                line + piece.count(b"\n", 0, getattr(error, "start", 0))
            ) from None

    def _not_encoded(self, line: int) -> ValueError:
        return self.error(
            line,
            f"the text is not valid {self.encoding}: the file is damaged or in another encoding. "
            "Pass encoding= with the name of the right one.",
        )

    def _as_utf8(self, block: Lines) -> Lines:
        if block.data.isascii():
            return block
        try:
            text = block.data.decode(self.encoding or "utf-8")
        except UnicodeDecodeError as error:
            if self.encoding:
                raise self._not_encoded(block.number_at(error.start)) from None
            self.encoding, self.warnings = narrow_encoding(block.data)
            return self._as_utf8(block)
        self.encoding = self.encoding or "utf-8"
        return block if self.encoding == "utf-8" else Lines(text.encode(), block.first)

    def _checked(self, block: Lines) -> Lines:
        # A few zeros pad the cells of some exports; a crash leaves whole sectors of them.
        if b"\0" in block.data and (zeros := block.data.find(bytes(256))) >= 0:
            problem = "there is a run of zero bytes: the file is damaged. Copy it again."
            raise self.error(block.number_at(zeros), problem)
        if block.first == 1 and block.data.startswith(codecs.BOM_UTF8):
            block = Lines(block.data[3:], 1, None if block.offset is None else 3)
        if block.data.endswith(b"\x1a"):  # The end-of-file mark of DOS.
            block = block._replace(data=block.data[:-1])
        return block
