// Tiles of a Gram matrix. The kinds of formula are those of protocol/gram.py.
#include "common.cuh"

constexpr int SQUARED_DISTANCE = 0, GAUSSIAN = 1, TANH = 4;

// A block fills a patch, of which each of its 32 x 8 threads holds 8 x 4 sums in registers.
constexpr int OWN_ROWS = 8, OWN_COLUMNS = 4;
constexpr int PATCH_ROWS = OWN_ROWS * BLOCK / WARP, PATCH_COLUMNS = OWN_COLUMNS * WARP;
constexpr int DEPTH = 16;  // The axes that are in shared memory at a time.

// `sum` is a squared distance if RADIAL, and otherwise a dot product. Inlined for each of a
// thread's sums, these would outgrow the instruction cache, and take seconds to compile.
template <typename T, bool RADIAL>
__device__ __noinline__ T long_formula(T sum, int kind, T a, T b, int degree) {
  if (RADIAL) {
    if (kind == GAUSSIAN) return exp(-sum);
    const T d = sum < T(1e6) ? sqrt(sum) : T(1e3);  // Infinity would meet exp's zero.
    return (1 + d * (a + b * d)) * exp(-d);
  }
  const T base = a * sum + b;
  if (kind == TANH) return tanh(base);
  T power = base;
  for (int k = 1; k < degree; k++) power *= base;
  return power;
}

template <typename T, bool RADIAL>
__device__ inline T formula(T sum, int kind, T a, T b, int degree) {
  if (RADIAL && kind == GAUSSIAN && sizeof(T) == sizeof(float)) return exp(-sum);
  if (RADIAL && kind == SQUARED_DISTANCE) return sum;
  return long_formula<T, RADIAL>(sum, kind, a, b, degree);
}

// Turns SIZE points into `staged[axis][point]`, with zeros past the last point or axis.
template <typename T, int SIZE>
__device__ inline void stage(const T* points, i64 n_points, i64 n_axes, i64 first, i64 first_axis,
                             T (*staged)[SIZE + 4]) {
  for (int item = threadIdx.y * WARP + threadIdx.x; item < SIZE * DEPTH; item += BLOCK) {
    const i64 point = first + item / DEPTH, axis = first_axis + item % DEPTH;
    const bool exists = point < n_points && axis < n_axes;
    staged[item % DEPTH][item / DEPTH] = exists ? points[point * n_axes + axis] : T(0);
  }
}

// Distances are sums of squared differences here, so nothing cancels.
template <typename T, bool RADIAL>
__global__ void __launch_bounds__(BLOCK, 2)  // One block computes while the other loads.
    fill_fused(const T* __restrict__ left, i64 n_left, const T* __restrict__ right, i64 n_right,
               i64 n_axes, int kind, double a, double b, int degree, T* __restrict__ out,
               i64 out_step) {
  __shared__ __align__(16) T lefts[DEPTH][PATCH_ROWS + 4];
  __shared__ __align__(16) T rights[DEPTH][PATCH_COLUMNS + 4];
  const i64 down = (i64)gridDim.y * PATCH_ROWS, across = (i64)gridDim.x * PATCH_COLUMNS;
  for (i64 top = (i64)blockIdx.y * PATCH_ROWS; top < n_left; top += down)
    for (i64 side = (i64)blockIdx.x * PATCH_COLUMNS; side < n_right; side += across) {
      T sums[OWN_ROWS][OWN_COLUMNS] = {};
      for (i64 first_axis = 0; first_axis < n_axes; first_axis += DEPTH) {
        stage<T, PATCH_ROWS>(left, n_left, n_axes, top, first_axis, lefts);
        stage<T, PATCH_COLUMNS>(right, n_right, n_axes, side, first_axis, rights);
        __syncthreads();
        const int depth = (int)min((i64)DEPTH, n_axes - first_axis);
#pragma unroll 2
        for (int axis = 0; axis < depth; axis++) {
          T y[OWN_COLUMNS];
#pragma unroll
          for (int j = 0; j < OWN_COLUMNS; j++) y[j] = rights[axis][j * WARP + threadIdx.x];
#pragma unroll
          for (int i = 0; i < OWN_ROWS; i++) {
            const T x = lefts[axis][threadIdx.y * OWN_ROWS + i];
#pragma unroll
            for (int j = 0; j < OWN_COLUMNS; j++)
              sums[i][j] += RADIAL ? (x - y[j]) * (x - y[j]) : x * y[j];
          }
        }
        __syncthreads();
      }
#pragma unroll
      for (int i = 0; i < OWN_ROWS; i++)
#pragma unroll
        for (int j = 0; j < OWN_COLUMNS; j++) {
          const i64 row = top + threadIdx.y * OWN_ROWS + i, column = side + j * WARP + threadIdx.x;
          if (row < n_left && column < n_right)
            out[row * out_step + column] = formula<T, RADIAL>(sums[i][j], kind, a, b, degree);
        }
    }
}

// The same from cuBLAS's dot products. A distance that has lost its digits is summed again.
template <typename T, bool RADIAL>
__global__ void finish(const T* __restrict__ left, i64 n_left, const T* __restrict__ right,
                       i64 n_right, i64 n_axes, const T* __restrict__ products,
                       const T* __restrict__ left_norms, const T* __restrict__ right_norms,
                       double trusted_share, int kind, double a, double b, int degree,
                       T* __restrict__ out, i64 out_step) {
  for (i64 row = blockIdx.y; row < n_left; row += gridDim.y)
    for (i64 column = thread_index(); column < n_right; column += thread_count()) {
      T sum = products[row * n_right + column];
      if (RADIAL) {
        const T both = left_norms[row] + right_norms[column];
        sum = both - 2 * sum;
        if (!(sum > (T)trusted_share * both)) {
          sum = 0;
          for (i64 axis = 0; axis < n_axes; axis++) {
            const T gap = left[row * n_axes + axis] - right[column * n_axes + axis];
            sum += gap * gap;
          }
        }
      }
      out[row * out_step + column] = formula<T, RADIAL>(sum, kind, a, b, degree);
    }
}
