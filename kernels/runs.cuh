// Shares out a tile's rows in pieces that lie within one class, however skewed the classes are.
//
// Rows are cut at every class start and at every multiple of `length`. The part of class c in the
// k-th length is piece c + k, so there are n_classes + n_rows / length pieces, some of them empty,
// and the host can size a grid without reading `starts`.
#ifndef FASTMETA_RUNS_CUH
#define FASTMETA_RUNS_CUH
#include "common.cuh"

// A tile has fewer than 2^31 rows, and 32 bits save registers and make a division cheap.
struct Piece {
  u32 label, begin, end;
};

__device__ inline i64 first_piece(const i64* starts, i64 label, int length) {
  return label + (u32)starts[label] / (u32)length;
}

__device__ inline Piece find_piece(const i64* starts, i64 n_classes, i64 index, int length) {
  i64 label = 0, beyond = n_classes;
  while (beyond - label > 1) {
    i64 middle = (label + beyond) / 2;
    if (first_piece(starts, middle, length) <= index) label = middle;
    else beyond = middle;
  }
  i64 begin = (index - label) * length;
  return {(u32)label, (u32)max(begin, starts[label]), (u32)min(begin + length, starts[label + 1])};
}

#endif
