// Loading a strip of any strides into a tile: tile[column, i] = strip[order[i], column].
#include "common.cuh"

// For row-major strips. A block of WARP x PATCH_LINES threads turns a square patch in shared
// memory, so that both the reads and the writes of a warp are contiguous.
constexpr int PATCH = 2 * WARP;
constexpr int PATCH_LINES = BLOCK / WARP;

template <typename T>
__global__ void load_rows(const T* __restrict__ strip, i64 row_stride, i64 column_stride,
                          const i32* __restrict__ order, i64 n_rows, i64 n_columns,
                          T* __restrict__ tile) {
  __shared__ T patch[PATCH][PATCH + 1];  // The odd width spreads a column over all banks.
  i64 across = (n_columns + PATCH - 1) / PATCH, down = (n_rows + PATCH - 1) / PATCH;
  // Neighbouring blocks take the same rows, whose cache lines they share.
  for (i64 index = blockIdx.x; index < across * down; index += gridDim.x) {
    i64 top = index / across * PATCH, left = index % across * PATCH;
#pragma unroll
    for (int line = 0; line < PATCH; line += PATCH_LINES) {
      int y = line + threadIdx.y;
      if (top + y >= n_rows) continue;
      const T* row = strip + order[top + y] * row_stride;
#pragma unroll
      for (int half = 0; half < PATCH; half += WARP) {
        int x = half + threadIdx.x;
        if (left + x < n_columns) patch[y][x] = row[(left + x) * column_stride];
      }
    }
    __syncthreads();
    for (int x = threadIdx.y; x < PATCH && left + x < n_columns; x += PATCH_LINES)
      for (int y = threadIdx.x; y < PATCH && top + y < n_rows; y += WARP)
        tile[(left + x) * n_rows + top + y] = patch[y][x];
    __syncthreads();
  }
}

// For column-major and narrow strips. The grid's y takes groups of columns, which share one read
// of the order and are few enough to stay in the L2 cache while each class picks its rows.
constexpr int GROUP = 4;

template <typename T>
__global__ void load_columns(const T* __restrict__ strip, i64 row_stride, i64 column_stride,
                             const i32* __restrict__ order, i64 n_rows, i64 n_columns,
                             T* __restrict__ tile) {
  for (i64 left = (i64)blockIdx.y * GROUP; left < n_columns; left += (i64)gridDim.y * GROUP)
    for (i64 i = thread_index(); i < n_rows; i += thread_count()) {
      const T* row = strip + order[i] * row_stride;
#pragma unroll
      for (int k = 0; k < GROUP; k++)
        if (left + k < n_columns) tile[(left + k) * n_rows + i] = row[(left + k) * column_stride];
    }
}

// Sorting by these keys groups each block of rows by class, with its unlabelled rows last.
template <typename Key>
__global__ void key_rows(const i32* __restrict__ labels, i64 size, i64 block_rows, i64 n_classes,
                         Key* __restrict__ keys) {
  for (i64 i = thread_index(); i < size; i += thread_count())
    keys[i] = i / block_rows * (n_classes + 1) + (labels[i] < 0 ? n_classes : labels[i]);
}

// From the order that sorts the keys to each block's own, and to where its classes start.
template <typename Key>
__global__ void split_order(const Key* __restrict__ keys, const i64* __restrict__ sorting, i64 size,
                            i64 block_rows, i64 n_classes, i64 n_keys, i32* __restrict__ order,
                            i64* __restrict__ starts) {
  for (i64 i = thread_index(); i < size; i += thread_count()) order[i] = sorting[i] % block_rows;
  for (i64 key = thread_index(); key < n_keys; key += thread_count()) {
    i64 top = key / (n_classes + 1) * block_rows, low = top, high = min(top + block_rows, size);
    while (low < high) {
      i64 middle = (low + high) / 2;
      if (keys[sorting[middle]] < key) low = middle + 1;
      else high = middle;
    }
    starts[key] = low - top;
  }
}
