// Tiles of a Gram matrix. The kinds of formula are those of protocol/gram.py.
#include "common.cuh"

constexpr int SQUARED_DISTANCE = 0, GAUSSIAN = 1, TANH = 4;
constexpr int NO_MIRROR = 0, OTHER_MIRROR = 1, OWN_MIRROR = 2;  // As in gram.py.
constexpr float LOG2_E = 1.44269504f;

// The 16 bytes that one instruction moves.
template <typename T>
struct __align__(16) Vector {
  static constexpr int SIZE = 16 / sizeof(T);
  T items[SIZE];
};

// A block fills a square patch, and each of its 2 x 4 warps 2 x 2 panels of that. A panel is 8 x 4
// squares, one for each lane, whose side is a vector: a thread keeps 64 float or 16 double sums.
constexpr int LANES_ACROSS = 8, LANES_DOWN = 4, WARPS_ACROSS = 2, PANELS = 2;
constexpr int PATCH_VECTORS = LANES_ACROSS * WARPS_ACROSS * PANELS;
constexpr int DEPTH = 16;  // The axes that are in shared memory at a time.

__device__ inline float gaussian(float sum) { return exp2f(sum * -LOG2_E); }
__device__ inline double gaussian(double sum) { return exp(-sum); }

// `sum` is a squared distance if RADIAL, and otherwise a dot product.
template <typename T, bool RADIAL>
__device__ inline T formula(T sum, int kind, T a, T b, int degree) {
  if (RADIAL) {
    if (kind == SQUARED_DISTANCE) return sum;
    if (kind == GAUSSIAN) return gaussian(sum);
    const T d = sum < T(1e6) ? sqrt(sum) : T(1e3);  // Infinity would meet exp's zero.
    return (1 + d * (a + b * d)) * exp(-d);
  }
  const T base = a * sum + b;
  if (kind == TANH) return tanh(base);
  T power = base;
#pragma unroll 1
  for (int k = 1; k < degree; k++) power *= base;
  return power;
}

// Turns a patch's points into `staged[axis][point]`. Past the last point it repeats that one, and
// past the last axis likewise: nothing reads those sums, and no load needs a branch.
template <typename T, int WIDTH>
__device__ inline void stage(const T* points, i64 n_points, int n_axes, int first_axis,
                             T (*staged)[WIDTH]) {
  constexpr int SIDE = PATCH_VECTORS * Vector<T>::SIZE;
  const int axis = threadIdx.x % DEPTH, last = (int)min(n_points, (i64)SIDE) - 1;
  const T* line = points + min(first_axis + axis, n_axes - 1);
#pragma unroll
  for (int step = 0; step < SIDE; step += BLOCK / DEPTH) {
    const int point = step + threadIdx.x / DEPTH;
    staged[axis][point] = line[(u32)(min(point, last) * n_axes)];
  }
}

template <typename T>
__device__ inline Vector<T> vector_at(const T* items) {
  return *reinterpret_cast<const Vector<T>*>(items);
}

template <typename T>
__device__ inline bool takes_vectors(const T* matrix, i64 step) {
  return (reinterpret_cast<u64>(matrix) | step * sizeof(T)) % 16 == 0;
}

// Writes a thread's squares, or their mirror image, from its registers. `out` is the first's place.
template <bool TURNED>
__device__ inline void store_squares(const float (&squares)[PANELS][PANELS][4][4], float* out,
                                     i64 step) {
  constexpr int DOWN = 4 * (TURNED ? LANES_ACROSS : LANES_DOWN);
  constexpr int ACROSS = 4 * (TURNED ? LANES_DOWN : LANES_ACROSS);
#pragma unroll
  for (int row = 0; row < PANELS * 4; row++)
#pragma unroll
    for (int q = 0; q < PANELS; q++) {
      const int p = row / 4, i = row % 4;
      const auto at = [&](int j) { return TURNED ? squares[q][p][j][i] : squares[p][q][i][j]; };
      float* line = out + (p * DOWN + i) * step + q * ACROSS;
      // Nothing reads them soon, so they should not push the points out of the cache.
      __stcs(reinterpret_cast<float4*>(line), make_float4(at(0), at(1), at(2), at(3)));
    }
}

// Any formula, edge and alignment: a warp writes `height` x `width` sums of a panel from shared
// memory, with its lanes along the rows of `out` and then along those of `mirror`.
template <typename T, bool RADIAL, int ROWS, int PADDED>
__device__ inline void store_panel(T (&panel)[ROWS][PADDED], int height, int width, int kind, T a,
                                   T b, int degree, T* out, i64 out_step, bool is_mirrored,
                                   T* mirror, i64 mirror_step) {
  constexpr int COLUMNS = PADDED - 1;
  __syncwarp();
  if (const int column = lane_index() % COLUMNS; column < width)
#pragma unroll 1
    for (int row = lane_index() / COLUMNS; row < height; row += WARP / COLUMNS) {
      T& entry = panel[row][column];
      out[row * out_step + column] = entry = formula<T, RADIAL>(entry, kind, a, b, degree);
    }
  __syncwarp();
  if (const int row = lane_index() % ROWS; is_mirrored && row < height)
#pragma unroll 2
    for (int column = lane_index() / ROWS; column < width; column += WARP / ROWS)
      mirror[column * mirror_step + row] = panel[row][column];
  __syncwarp();
}

// Distances are sums of squared differences here, so nothing cancels. A matrix that is its own
// mirror is computed on and above the diagonal only.
template <typename T, bool RADIAL>
__global__ void __launch_bounds__(BLOCK, 2)  // One block computes while the other loads.
    fill_fused(const T* __restrict__ left, i64 n_left, const T* __restrict__ right, i64 n_right,
               int n_axes, int kind, double a, double b, int degree, T* out, i64 out_step,
               int mirroring, T* mirror, i64 mirror_step) {
  constexpr int V = Vector<T>::SIZE, SIDE = PATCH_VECTORS * V;
  constexpr int ROWS = LANES_DOWN * V, COLUMNS = LANES_ACROSS * V;  // Of a panel.
  __shared__ __align__(16) T lefts[DEPTH][SIDE + V];
  __shared__ __align__(16) T rights[DEPTH][SIDE + V];
  __shared__ T panels[BLOCK / WARP][ROWS][COLUMNS + 1];
  const u32 across = (n_right + SIDE - 1) / SIDE;
  const i64 top = blockIdx.x / across * (i64)SIDE, side = blockIdx.x % across * (i64)SIDE;
  if (mirroring == OWN_MIRROR && side < top) return;
  const int warp = threadIdx.x / WARP;
  const int warp_row = warp / WARPS_ACROSS * PANELS * ROWS;
  const int warp_column = warp % WARPS_ACROSS * PANELS * COLUMNS;
  const int lane_row = lane_index() / LANES_ACROSS * V;
  const int lane_column = lane_index() % LANES_ACROSS * V;

  T sums[PANELS][PANELS][V][V] = {};
  for (int first_axis = 0; first_axis < n_axes; first_axis += DEPTH) {
    if (first_axis) __syncthreads();
    stage(left + top * n_axes, n_left - top, n_axes, first_axis, lefts);
    stage(right + side * n_axes, n_right - side, n_axes, first_axis, rights);
    __syncthreads();
    const int depth = min(DEPTH, n_axes - first_axis);
#pragma unroll 1
    for (int axis = 0; axis < depth; axis++) {
      Vector<T> xs[PANELS], ys[PANELS];
#pragma unroll
      for (int p = 0; p < PANELS; p++) {
        xs[p] = vector_at(&lefts[axis][warp_row + p * ROWS + lane_row]);
        ys[p] = vector_at(&rights[axis][warp_column + p * COLUMNS + lane_column]);
      }
#pragma unroll
      for (int i = 0; i < PANELS * V; i++)
#pragma unroll
        for (int j = 0; j < PANELS * V; j++) {
          const T x = xs[i / V].items[i % V], y = ys[j / V].items[j % V];
          sums[i / V][j / V][i % V][j % V] += RADIAL ? (x - y) * (x - y) : x * y;
        }
    }
  }

  const bool is_mirrored = mirroring == OTHER_MIRROR || (mirroring == OWN_MIRROR && side != top);
  const int height = (int)min(n_left - top, (i64)SIDE) - warp_row;
  const int width = (int)min(n_right - side, (i64)SIDE) - warp_column;
  out += (top + warp_row) * out_step + side + warp_column;
  mirror += (side + warp_column) * mirror_step + top + warp_row;
  // Unrolled, any longer formula would outgrow the instruction cache.
  if constexpr (RADIAL && sizeof(T) == sizeof(float)) {
    const bool is_interior = height >= PANELS * ROWS && width >= PANELS * COLUMNS;
    if (kind == GAUSSIAN && is_interior && takes_vectors(out, out_step) &&
        takes_vectors(mirror, mirror_step)) {
#pragma unroll
      for (int k = 0; k < PANELS * PANELS * V * V; k++) {
        T& sum = sums[k / (PANELS * V * V)][k / (V * V) % PANELS][k / V % V][k % V];
        sum = gaussian(sum);
      }
      store_squares<false>(sums, out + lane_row * out_step + lane_column, out_step);
      if (is_mirrored)
        store_squares<true>(sums, mirror + lane_column * mirror_step + lane_row, mirror_step);
      return;
    }
  }
#pragma unroll
  for (int p = 0; p < PANELS * PANELS; p++) {
    const int row = p / PANELS * ROWS, column = p % PANELS * COLUMNS;
    const auto& square = sums[p / PANELS][p % PANELS];
#pragma unroll
    for (int k = 0; k < V * V; k++)
      panels[warp][lane_row + k / V][lane_column + k % V] = square[k / V][k % V];
    store_panel<T, RADIAL>(panels[warp], min(height - row, ROWS), min(width - column, COLUMNS),
                           kind, a, b, degree, out + row * out_step + column, out_step,
                           is_mirrored, mirror + column * mirror_step + row, mirror_step);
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
