// Cell keys and their runs. protocol/boxes.py defines frames, positions and keys.
//
// The kernels that read a tile give a thread one row (x) of one slice of the columns (y), and join
// the slices with integer atomics.
#include "slices.cuh"

constexpr int FINEST_LEVEL = 52;
constexpr double STRETCH = (1LL << 52) - (1LL << 32);

// Each step rounds as it does on the CPU: a fused multiply-add could move a value across an edge.
__device__ inline u64 position_of(double value, const double* frame) {
  double fraction = __ddiv_rn(__dsub_rn(__dmul_rn(value, frame[0]), frame[1]), frame[2]);
  return (u64)__double2ll_rd(__dmul_rn(fraction, STRETCH)) & ((1ULL << FINEST_LEVEL) - 1);
}

template <typename T>
__global__ void mark_gaps(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                          const i32* __restrict__ weights, i32* marks) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    i32 mark = 0;
#pragma unroll 4
    for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y)
      if (weights[column] && !is_present(widen(tile[column * n_rows + row])))
        mark = max(mark, weights[column]);
    if (mark) atomicMax(marks + row, mark);
  }
}

// LEVELS sums stay in registers, so the tile is read once for that many levels.
template <typename T, int LEVELS>
__global__ void hash_cells(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                           const double* __restrict__ frames, const u64* __restrict__ salts,
                           const i64* __restrict__ levels, int n_levels, u64* keys) {
  int shifts[LEVELS];
#pragma unroll
  for (int k = 0; k < LEVELS; k++) shifts[k] = k < n_levels ? FINEST_LEVEL - levels[k] : 0;
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    u64 sums[LEVELS] = {};
    for (i64 first = blockIdx.y; first < n_columns; first += AHEAD * gridDim.y) {
      T values[AHEAD];
      load_ahead(values, tile + row, first, n_columns, n_rows);
#pragma unroll
      for (int step = 0; step < AHEAD; step++) {
        i64 column = first + step * gridDim.y;
        if (column >= n_columns || frames[3 * column + 2] == 0) continue;
        u64 position = position_of(widen(values[step]), frames + 3 * column), salt = salts[column];
#pragma unroll
        for (int k = 0; k < LEVELS; k++) {
          u64 cell = position >> shifts[k];
          sums[k] += (cell ^ cell >> 29) * salt;
        }
      }
    }
#pragma unroll
    for (int k = 0; k < LEVELS; k++)
      if (k < n_levels) atomicAdd(keys + k * n_rows + row, sums[k]);
  }
}

template <typename T>
__global__ void interleave_cells(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                                 const double* __restrict__ frames, const i64* __restrict__ axes,
                                 int n_axes, int depth, u64* keys) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    u64 key = 0;
    for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
      if (frames[3 * column + 2] == 0) continue;
      u64 position = position_of(widen(tile[column * n_rows + row]), frames + 3 * column);
      u64 cell = position >> (FINEST_LEVEL - depth), spread = 0;
      for (int bit = 0; bit < depth; bit++) spread |= (cell >> bit & 1) << bit * n_axes;
      key |= spread << axes[column];
    }
    atomicOr(keys + row, key);
  }
}

// The length of the run that starts at `first`: doubling steps, then halving ones.
__device__ inline i64 run_length(const u64* keys, i64 size, i64 first, int shift) {
  u64 cell = keys[first] >> shift;
  i64 last = first, step = 1;
  for (; last + step < size && keys[last + step] >> shift == cell; step *= 2) last += step;
  for (step /= 2; step; step /= 2)
    if (last + step < size && keys[last + step] >> shift == cell) last += step;
  return last - first + 1;
}

// The grid's x takes the shifts, so that the blocks that read the same keys run together.
__global__ void square_runs(const u64* __restrict__ keys, i64 size, const i64* __restrict__ shifts,
                            u64* sums) {
  int shift = shifts[blockIdx.x];
  u64 total = 0;
  i64 stride = (i64)gridDim.y * blockDim.x;
  for (i64 i = (i64)blockIdx.y * blockDim.x + threadIdx.x; i < size; i += stride)
    if (i == 0 || (keys[i] ^ keys[i - 1]) >> shift) {
      u64 length = run_length(keys, size, i, shift);
      total += length * length;
    }
  total = block_sum(total);
  if (threadIdx.x == 0 && total) atomicAdd(sums + blockIdx.x, total);
}
