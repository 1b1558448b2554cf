// For kernels that give a thread one row (x) of one slice of the columns (y).
#ifndef FASTMETA_SLICES_CUH
#define FASTMETA_SLICES_CUH
#include "common.cuh"

// How many values a thread loads before it uses any: one at a time would leave the bus idle.
constexpr int AHEAD = 8;

// A row's values in the slice's columns from `first` on.
template <typename T>
__device__ inline void load_ahead(T (&values)[AHEAD], const T* row, i64 first, i64 n_columns,
                                  i64 n_rows) {
#pragma unroll
  for (int k = 0; k < AHEAD; k++) {
    i64 column = first + k * gridDim.y;
    values[k] = column < n_columns ? row[column * n_rows] : T(0);
  }
}
#endif
