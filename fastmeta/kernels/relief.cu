// ReliefF: the distances between rows, and what the nearest rows say of each column.
#include "common.cuh"

constexpr int SIDE = 16;  // A block is SIDE x SIDE threads,
constexpr int EACH = 4;   // each with EACH x EACH sums in registers,
constexpr int SQUARE = SIDE * EACH;
constexpr int DEPTH = 16;  // over this many columns at a time.

template <bool PLAIN>
__device__ inline double difference(double a, double b) {
  // fmax drops a NaN, so that a missing value differs by 0.
  return PLAIN ? fabs(a - b) : fmin(fmax(fabs(a - b), 0.0), 1.0);
}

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

// One query's distances to the rows of one class, as a whole warp sees them.
struct Distances {
  const double* line;
  i64 first, stop, query;

  __device__ double at(i64 row) const {
    return row < stop && row != query ? line[row] : infinity();
  }

  __device__ i64 count_up_to(double bar) const {
    i64 count = 0;
    for (i64 row = first + lane_index(); row < stop; row += WARP) count += at(row) <= bar;
    return warp_sum(count);
  }

  __device__ i64 count_under(double bar) const {
    i64 count = 0;
    for (i64 row = first + lane_index(); row < stop; row += WARP) count += at(row) < bar;
    return warp_sum(count);
  }

  // The least distance that `wanted` rows do not exceed.
  __device__ double nth_least(i64 wanted) const {
    double bar = -1;
    for (i64 taken = 0; taken < wanted; taken = count_up_to(bar)) {
      double next = infinity();
      for (i64 row = first + lane_index(); row < stop; row += WARP)
        if (at(row) > bar) next = fmin(next, at(row));
      bar = warp_min(next);
    }
    return bar;
  }
};

// A warp for each query (x) and slice of the columns (y). `contrasts` starts at 0.
__global__ void contrast_neighbours(const double* __restrict__ points, i64 n_rows, i64 n_columns,
                                    const i64* __restrict__ starts, i64 n_classes,
                                    const i64* __restrict__ queries, i64 n_queries,
                                    const double* __restrict__ distances, i64 n_neighbors,
                                    double tie, double* contrasts) {
  for (i64 place = warp_index(); place < n_queries; place += warp_count()) {
    const i64 query = queries[place], own_class = count_below(starts, n_classes, query + 1) - 1;
    const i64 n_others = n_rows - (starts[own_class + 1] - starts[own_class]);
    for (i64 label = 0; label < n_classes; label++) {
      const Distances near{distances + place * n_rows, starts[label], starts[label + 1], query};
      const i64 wanted = min(n_neighbors, near.stop - near.first - (label == own_class));
      if (wanted == 0) continue;
      const double last = near.nth_least(wanted), low = last * (1 - tie), high = last * (1 + tie);
      const i64 n_nearer = near.count_under(low), n_tied = near.count_up_to(high) - n_nearer;
      const double tied_weight = (double)(wanted - n_nearer) / n_tied;
      const double share = label == own_class ? -1.0 : (double)(near.stop - near.first) / n_others;

      for (i64 left = (i64)blockIdx.y * WARP; left < n_columns; left += (i64)gridDim.y * WARP) {
        const i64 column = min(left + lane_index(), n_columns - 1);
        const double own = points[query * n_columns + column];
        double total = 0, weights = 0;
        for (i64 top = near.first; top < near.stop; top += WARP) {
          u32 chosen = __ballot_sync(ALL_LANES, near.at(top + lane_index()) <= high);
          for (; chosen; chosen &= chosen - 1) {
            const i64 row = top + __ffs(chosen) - 1;
            const double other = points[row * n_columns + column];
            if (own != own || other != other) continue;
            const double weight = near.line[row] < low ? 1.0 : tied_weight;
            total += weight * difference<false>(own, other);
            weights += weight;
          }
        }
        if (left + lane_index() < n_columns && weights > 0)
          contrasts[place * n_columns + column] += share * (total / weights);
      }
    }
  }
}
