// Centred values. Their products are cuBLAS's work.
#include "slices.cuh"

__device__ inline double mapped(double value, const double* affine) {
  return is_present(value) ? (value * affine[0] - affine[1]) * affine[2] : 0;
}

// Both kernels give a thread one row (x) of one slice of the columns (y).
template <typename T>
__global__ void map_values(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                           const double* __restrict__ affine, double* __restrict__ out) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count())
#pragma unroll 4
    for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y)
      out[column * n_rows + row] = mapped(widen(tile[column * n_rows + row]), affine + 3 * column);
}

// `partials` is (slices, rows), and is added to.
template <typename T>
__global__ void sum_rows(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                         const double* __restrict__ affine, double* __restrict__ partials) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    double total = 0;
    for (i64 first = blockIdx.y; first < n_columns; first += AHEAD * gridDim.y) {
      T values[AHEAD];
      load_ahead(values, tile + row, first, n_columns, n_rows);
#pragma unroll
      for (int k = 0; k < AHEAD; k++)
        if (i64 column = first + k * gridDim.y; column < n_columns)
          total += mapped(widen(values[k]), affine + 3 * column);
    }
    partials[blockIdx.y * n_rows + row] += total;
  }
}
