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

constexpr int N_SMALL_NUMBERS = 127;

__global__ void code_small_numbers(const double* __restrict__ values, i64 size,
                                   i8* __restrict__ codes, i64* counts) {
  __shared__ u32 own_counts[N_SMALL_NUMBERS + 1];
  for (int code = threadIdx.x; code <= N_SMALL_NUMBERS; code += blockDim.x) own_counts[code] = 0;
  __syncthreads();
  for (i64 i = thread_index(); i < size; i += thread_count()) {
    double value = values[i];
    bool is_small = value >= 0 && value < N_SMALL_NUMBERS && value == (int)value;
    int code = is_small ? (int)value : N_SMALL_NUMBERS;
    codes[i] = code;
    atomicAdd(own_counts + code, 1u);
  }
  __syncthreads();
  for (int code = threadIdx.x; code <= N_SMALL_NUMBERS; code += blockDim.x)
    if (own_counts[code]) atomic_add(counts + code, (i64)own_counts[code]);
}
