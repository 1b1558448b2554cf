// Contingency tables, and the row-wise search that turns values into codes.
#include "runs.cuh"
#include "tally.cuh"

template <typename T>
__global__ void search(const double* __restrict__ edges, i64 n_edges, const T* __restrict__ values,
                       i64 n_lines, i64 per_line, i32* __restrict__ places) {
  for (i64 i = thread_index(); i < n_lines * per_line; i += thread_count()) {
    double value = widen(values[i]);
    const double* own_edges = edges + i / per_line * n_edges;
    places[i] = value != value ? n_edges + 1 : count_below(own_edges, n_edges, value);
  }
}

// A block for each piece (x) of each column (y).
__global__ void __launch_bounds__(WIDEST_BLOCK)
    count_codes(const i32* __restrict__ codes, i64 n_columns, i64 n_rows,
                const i64* __restrict__ starts, i64 n_classes, int length,
                const i64* __restrict__ offsets, int room, i64* counts) {
  Piece piece = find_piece(starts, n_classes, blockIdx.x, length);
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    i64 n_codes = offsets[column + 1] - offsets[column];
    i64* own_counts = counts + offsets[column] * n_classes + piece.label;
    Tally<i64> tally(own_counts, n_classes, n_codes, piece.end - piece.begin, room);
    for (u32 first = piece.begin; first < piece.end; first += BATCH<i32> * blockDim.x) {
      i32 batch[BATCH<i32>];
      load_batch(batch, codes + column * n_rows, first, piece.end);
#pragma unroll
      for (int k = 0; k < BATCH<i32>; k++) tally.add(batch[k], batch_row(first, k) < piece.end);
    }
    tally.finish();
  }
}
