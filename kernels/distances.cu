// The distances between rows, and the nearest rows among them.
#include "difference.cuh"

constexpr int SIDE = 16;  // A block is SIDE x SIDE threads,
constexpr int EACH = 4;   // each with EACH x EACH sums in registers,
constexpr int SQUARE = SIDE * EACH;
constexpr int DEPTH = 16;  // over this many columns at a time.

// A block for each square of rows (x) by queries (y).
template <bool PLAIN>
__global__ void __launch_bounds__(BLOCK)
    sum_differences(const double* __restrict__ points, i64 n_rows, i64 n_columns,
                    const i64* __restrict__ queries, i64 n_queries, double* __restrict__ sums) {
  __shared__ double asking[DEPTH][SQUARE + 1];
  __shared__ double others[DEPTH][SQUARE + 1];
  const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
  for (i64 top = (i64)blockIdx.y * SQUARE; top < n_queries; top += (i64)gridDim.y * SQUARE) {
    for (i64 left = (i64)blockIdx.x * SQUARE; left < n_rows; left += (i64)gridDim.x * SQUARE) {
      double totals[EACH][EACH] = {};
      for (i64 first = 0; first < n_columns; first += DEPTH) {
        const i64 column = first + x;
        for (int k = y; k < SQUARE; k += SIDE) {
          const i64 query = queries[min(top + k, n_queries - 1)], row = min(left + k, n_rows - 1);
          asking[x][k] = column < n_columns ? points[query * n_columns + column] : 0.0;
          others[x][k] = column < n_columns ? points[row * n_columns + column] : 0.0;
        }
        __syncthreads();
#pragma unroll 2
        for (int step = 0; step < DEPTH; step++) {
#pragma unroll
          for (int k = 0; k < EACH * EACH; k++) {
            const int i = k / EACH, j = k % EACH;
            totals[i][j] +=
                difference<PLAIN>(asking[step][y + i * SIDE], others[step][x + j * SIDE]);
          }
        }
        __syncthreads();
      }
#pragma unroll
      for (int k = 0; k < EACH * EACH; k++) {
        const i64 place = top + y + k / EACH * SIDE, row = left + x + k % EACH * SIDE;
        if (place < n_queries && row < n_rows)
          sums[place * n_rows + row] = totals[k / EACH][k % EACH];
      }
    }
  }
}

// A key is a distance in single precision above its row, so that keys sort as neighbours do.
constexpr u64 NO_KEY = ~0ull;

// The least key from `from` up among every `step`-th row from `first`, outside the group.
__device__ inline u64 least_key(const double* line, const i32* groups, i32 group, i64 n_rows,
                                i64 first, i64 step, u64 from) {
  u64 least = NO_KEY;
#pragma unroll 4
  for (i64 row = first; row < n_rows; row += step) {
    const u64 key = (u64)(u32)__float_as_int((float)line[row]) << 32 | (u64)row;
    if (groups[row] != group && from <= key && key < least) least = key;
  }
  return least;
}

__device__ inline u64 warp_least(u64 key) {
  for (int gap = WARP / 2; gap; gap /= 2) {
    const u64 other = __shfl_xor_sync(ALL_LANES, key, gap);
    key = other < key ? other : key;
  }
  return key;
}

// A warp for each query. A lane holds the least key of its share of the rows, so after each
// neighbour only the winner's share is searched again, and by the whole warp.
__global__ void nearest_outside(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
                                const i64* __restrict__ queries, const i32* __restrict__ groups,
                                i64 k, i32* __restrict__ rows, double* __restrict__ nearest) {
  const int lane = lane_index();
  for (i64 place = warp_index(); place < n_queries; place += warp_count()) {
    const double* line = distances + place * n_rows;
    const i32 group = groups[queries[place]];
    u64 own = least_key(line, groups, group, n_rows, lane, WARP, 0);
    for (i64 slot = 0; slot < k; slot++) {
      const u64 key = warp_least(own);
      const i32 row = (i32)(u32)key;
      if (lane == 0) {
        rows[place * k + slot] = row;
        nearest[place * k + slot] = key == NO_KEY ? infinity() : line[row];
      }
      if (key == NO_KEY) continue;
      const int winner = row % WARP;
      const u64 next = warp_least(
          least_key(line, groups, group, n_rows, winner + lane * WARP, WARP * WARP, key + 1));
      if (lane == winner) own = next;
    }
  }
}
