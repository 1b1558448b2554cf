// The distances between rows, and the nearest rows among them.
#include "difference.cuh"
#include "keys.cuh"

constexpr int SIDE = 16;  // The rows of a panel. A block is SIDE x SIDE threads,
constexpr int EACH = 4;   // each with EACH x EACH sums in registers,
constexpr int SQUARE = SIDE * EACH;
constexpr int DEPTH = 16;  // over this many columns at a time.

// A block for each square of rows (x) by queries (y). Three fit a multiprocessor with no spills.
template <bool PLAIN, bool SQUARED>
__global__ void __launch_bounds__(BLOCK, 3)
    sum_differences(const double* __restrict__ panels, i64 n_rows,
                    const double* __restrict__ queries, i64 n_queries, i64 n_columns,
                    double* __restrict__ sums) {
  __shared__ double asking[DEPTH][SQUARE + 1];
  __shared__ double others[DEPTH][SQUARE + 1];
  const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
  for (i64 top = (i64)blockIdx.y * SQUARE; top < n_queries; top += (i64)gridDim.y * SQUARE) {
    for (i64 left = (i64)blockIdx.x * SQUARE; left < n_rows; left += (i64)gridDim.x * SQUARE) {
      double totals[EACH][EACH] = {};
      for (i64 first = 0; first < n_columns; first += DEPTH) {
        for (int k = 0; k < SQUARE; k += SIDE) {
          const i64 query = min(top + k + y, n_queries - 1), panel = min(left + k, n_rows - 1) / SIDE;
          asking[x][k + y] = first + x < n_columns ? queries[query * n_columns + first + x] : 0.0;
          others[y][k + x] =
              first + y < n_columns ? panels[(panel * n_columns + first + y) * SIDE + x] : 0.0;
        }
        __syncthreads();
        const int depth = (int)min((i64)DEPTH, n_columns - first);
#pragma unroll 2
        for (int step = 0; step < depth; step++) {
#pragma unroll
          for (int k = 0; k < EACH * EACH; k++) {
            const int i = k / EACH, j = k % EACH;
            const double gap =
                difference<PLAIN>(asking[step][y + i * SIDE], others[step][x + j * SIDE]);
            totals[i][j] += SQUARED ? gap * gap : gap;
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

// The least key from `from` up among every `step`-th row from `first`, outside the group.
__device__ inline u64 least_key(const double* line, const i32* groups, i32 group, i64 n_rows,
                                i64 first, i64 step, u64 from) {
  u64 least = NO_KEY;
#pragma unroll 4
  for (i64 row = first; row < n_rows; row += step) {
    const u64 key = key_of(line[row], row);
    if (groups[row] != group && from <= key && key < least) least = key;
  }
  return least;
}

// A block for each query. A thread holds the least key of its share of the rows, so after each
// neighbour only the winner's share is searched again, and by the whole block.
__global__ void __launch_bounds__(BLOCK)
    nearest_outside(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
                    const i64* __restrict__ queries, const i32* __restrict__ groups, i64 k,
                    i32* __restrict__ rows, double* __restrict__ nearest) {
  const int thread = threadIdx.x;
  for (i64 place = blockIdx.x; place < n_queries; place += gridDim.x) {
    const double* line = distances + place * n_rows;
    const i32 group = groups[queries[place]];
    u64 own = least_key(line, groups, group, n_rows, thread, BLOCK, 0);
    for (i64 slot = 0; slot < k; slot++) {
      const u64 key = block_least(own);
      const i32 row = (i32)(u32)key;
      if (thread == 0) {
        rows[place * k + slot] = row;
        nearest[place * k + slot] = key == NO_KEY ? infinity() : line[row];
      }
      if (key == NO_KEY || slot == k - 1) continue;
      const int winner = row % BLOCK;
      const u64 next = block_least(
          least_key(line, groups, group, n_rows, winner + thread * BLOCK, BLOCK * BLOCK, key + 1));
      if (thread == winner) own = next;
    }
  }
}
