"""Path-dependent TreeSHAP of shallow trees by look-up, which repays itself over many rows.

A tree is the sum of its *pieces*: a small subtree with the splits that lead to it, and 0 in every
other leaf. A piece has at most eight splits, so a row's values depend on one byte, its *pattern* of
passed tests. The ordinary walk explains every pattern once, as if it were a row with a column for
each split. A row then costs one comparison a split and one look-up a piece.
"""

from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastmeta.backends.cpu.intrinsics import prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, pointer_to

MAX_BITS: Final = 8


def all_patterns(n_bits: int) -> Any:
    """The tile in which row p passes the test of split k of a piece if bit k of p is set."""
    return 1.0 - (np.arange(2**n_bits) >> np.arange(MAX_BITS)[:, None] & 1)


@inlined
def _starts_piece(split: Any, n_bits: int) -> Any:
    """Given that no split above it does."""
    return split.level - 1 + split.size <= n_bits


@kernel
def count_pieces(splits: Any, trees: Any, n_bits: int, counts: Any) -> None:
    """For each tree. It stays 0 if the tree is too deep, or splits by sets."""
    for number in range(len(trees)):
        root, covered, count = trees[number].start, 0, 0
        for index in range(root, root + splits[root].size):
            split = splits[index]
            if split.level > n_bits or split.set_words:
                count = 0
                break
            if index >= covered and _starts_piece(split, n_bits):
                count, covered = count + 1, index + split.size
        counts[number] = count


@inlined
def _cut_piece(splits: Any, top: int, piece: Any) -> None:
    """Write the subtree at ``top`` and the splits above it as a tree of their own."""
    n_above, size = splits[top].level - 1, splits[top].size
    for at in range(size):
        piece[n_above + at] = splits[top + at]
    below = top
    for at in range(n_above - 1, -1, -1):
        index = below - splits[below].up
        piece[at] = splits[index]
        split = piece[at]
        # A leaf that hangs from this split belongs to the first piece below it.
        if split.branches == 2 or top - index > n_above - at:
            split.second_value = 0.0
        if splits[below].side < 0:  # A lone branch has to be the first child.
            split.share, split.pass_is_first = 1.0 - split.share, not split.pass_is_first
        split.branches, split.size = 1, n_above - at + size
        piece[at + 1].up, piece[at + 1].side = 1, 1
        below = index
    for at in range(n_above + size):
        split = piece[at]
        split.column, split.threshold = at, 0.5
        if 0 < split.earlier <= n_above:
            split.earlier_side = 1


@kernel
def cut_pieces(splits: Any, trees: Any, n_bits: int, pieces: Any) -> None:
    """Fill the (pieces, n_bits) SPLIT records, in the order of the trees."""
    count = 0
    for number in range(len(trees)):
        index = root = trees[number].start
        while index < root + splits[root].size:
            if _starts_piece(splits[index], n_bits):
                _cut_piece(splits, index, pieces[count])
                count, index = count + 1, index + splits[index].size
            else:
                index += 1


def _extend_patterns(
    typing: Any, old: Any, new: Any, row: Any, mask: Any, yes: Any, no: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, first = ir.VectorType(ir.IntType(8), WIDTH), ir.IntType(32)(0)
        source, target = (
            builder.bitcast(builder.gep(pointer, [arguments[2]]), vector.as_pointer())
            for pointer in arguments[:2]
        )
        singles = (builder.insert_element(vector(None), byte, first) for byte in arguments[4:])
        everywhere = ir.VectorType(first.type, WIDTH)(None)
        choices = (builder.shuffle_vector(single, single, everywhere) for single in singles)
        bits = builder.select(arguments[3], *choices)
        builder.store(builder.or_(builder.load(source, align=1), bits), target, align=1)

    return types.void(old, new, types.int64, mask, types.uint8, types.uint8), generate


def _add_transposed(typing: Any, table: Any, entries: Any, credit: Any, columns: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        quad = ir.VectorType(ir.DoubleType(), 4)

        def quads(pointer: Any, offsets: Any) -> list[Any]:
            starts = (builder.gep(pointer, [builder.extract_value(offsets, k)]) for k in range(4))
            return [builder.bitcast(start, quad.as_pointer()) for start in starts]

        def mix(a: Any, b: Any, *order: int) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), 4)(order))

        a, b, c, d = (builder.load(entry, align=8) for entry in quads(*arguments[:2]))
        halves = [(mix(a, c, *h), mix(b, d, *h)) for h in ((0, 1, 4, 5), (2, 3, 6, 7))]
        terms = [mix(*pair, *order) for pair in halves for order in ((0, 4, 2, 6), (1, 5, 3, 7))]
        for total, term in zip(quads(*arguments[2:]), terms, strict=True):
            builder.store(builder.fadd(builder.load(total, align=8), term), total, align=8)

    offsets = types.UniTuple(types.int64, 4)
    return types.void(table, offsets, credit, offsets), generate


extend_patterns: Any = intrinsic(_extend_patterns)
"""``new[row + k] = old[row + k] | (yes if mask[k] else no)``, for the bytes of WIDTH rows."""
add_transposed: Any = intrinsic(_add_transposed)
"""``credit[columns[j] + i] += table[entries[i] + j]``, for i and j below 4."""


@inlined
def _record_tests(split: Any, x: Any, n_rows: int, old: Any, new: Any, bit: int) -> None:
    threshold = split.threshold
    if split.missing_passes:
        for row in range(0, n_rows, WIDTH):
            extend_patterns(old, new, row, load(x, row) > threshold, 0, 1 << bit)
    else:
        for row in range(0, n_rows, WIDTH):
            extend_patterns(old, new, row, load(x, row) <= threshold, 1 << bit, 0)


@inlined
def _look_up(table: Any, patterns: Any, n_rows: int, credit: Any, starts: Any, ahead: int) -> None:
    """Credit the columns of four of a piece's splits, and start fetching the memory ``ahead``."""
    a, b, c, d = starts[0], starts[1], starts[2], starts[3]
    for row in range(0, n_rows, 4):
        entries = (
            MAX_BITS * np.int64(patterns[row]),
            MAX_BITS * np.int64(patterns[row + 1]),
            MAX_BITS * np.int64(patterns[row + 2]),
            MAX_BITS * np.int64(patterns[row + 3]),
        )
        add_transposed(table, entries, credit, (a + row, b + row, c + row, d + row))
        prefetch(ahead + 8 * row)


@kernel
def add_looked_up(splits: Any, trees: Any, n_bits: int, tables: Any, tile: Any, out: Any) -> None:
    """Add these trees to the (outputs, columns, stride) values of a (columns, stride) tile.

    ``tables`` is (pieces, patterns, MAX_BITS). Only whole lanes of rows are read.
    """
    stride, piece = tile.shape[1], 0
    n_rows = stride - stride % WIDTH
    patterns = np.zeros((MAX_BITS + 1, stride), np.uint8)  # Row k holds the first k bits.
    starts = np.zeros(MAX_BITS, np.int64)  # Of each bit's column in the credit.
    for tree in trees:
        credit, last, bit = pointer_to(out[tree.output]), -1, 0
        for index in range(tree.start, tree.start + splits[tree.start].size):
            split = splits[index]
            bit = bit + 1 if index <= last else split.level - 1
            if index > last and _starts_piece(split, n_bits):
                last = index + split.size - 1
            starts[bit] = split.column * stride
            x, found = pointer_to(tile[split.column]), pointer_to(patterns[bit + 1])
            _record_tests(split, x, n_rows, pointer_to(patterns[bit]), found, bit)
            if index == last:
                next_table = np.int64(tables.ctypes.data) + (piece + 1) * tables.strides[0]
                for first in range(0, bit + 1, 4):
                    table = pointer_to(tables[piece, 0, first:])
                    ahead = next_table + 2 * first * n_rows
                    _look_up(table, found, n_rows, credit, pointer_to(starts[first:]), ahead)
                piece += 1
