// ReliefF: what the nearest rows say of each column.
#include "difference.cuh"

// A query's distances are searched many times. The least of each strip lets a search skip most.
constexpr int STRIP = 4 * WARP;

__device__ inline i64 strips_in(i64 n_rows) { return (n_rows + STRIP - 1) / STRIP; }

// A warp for each strip (x) of each query (y). `least` is (queries, strips).
__global__ void find_least(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
                           double* __restrict__ least) {
  for (i64 place = blockIdx.y; place < n_queries; place += gridDim.y)
    for (i64 strip = warp_index(); strip < strips_in(n_rows); strip += warp_count()) {
      double low = infinity();
#pragma unroll
      for (int k = 0; k < STRIP; k += WARP)
        low = fmin(low, distances[place * n_rows + min(strip * STRIP + k + lane_index(), n_rows - 1)]);
      low = warp_min(low);
      if (lane_index() == 0) least[place * strips_in(n_rows) + strip] = low;
    }
}

// One query's distances to the rows of one class, as a whole warp sees them.
struct Distances {
  const double *line, *least;
  i64 first, stop, query;

  // Calls visit(top, distance), a lane for each row from `top`, wherever a distance may be within
  // the bar. A row that does not count is infinitely far. Gives a lane's least of what it skipped.
  template <typename Visit>
  __device__ double search(double bar, Visit visit) const {
    double skipped = infinity();
    for (i64 start = first / STRIP * STRIP; start < stop; start += WARP * STRIP) {
      const i64 own = start + lane_index() * STRIP;
      const bool all_count = first <= own && own + STRIP <= stop && own != query / STRIP * STRIP;
      const double low = own < stop ? least[own / STRIP] : infinity();
      const bool is_open = own < stop && (low <= bar || !all_count);
      if (!is_open) skipped = fmin(skipped, low);
      for (u32 open = __ballot_sync(ALL_LANES, is_open); open; open &= open - 1) {
        const i64 top = start + (__ffs(open) - 1) * STRIP;
        double values[STRIP / WARP];
#pragma unroll
        for (int k = 0; k < STRIP / WARP; k++) {
          const i64 row = top + k * WARP + lane_index();
          values[k] = first <= row && row < stop && row != query ? line[row] : infinity();
        }
#pragma unroll
        for (int k = 0; k < STRIP / WARP; k++)
          if (top + k * WARP < stop && top + (k + 1) * WARP > first) visit(top + k * WARP, values[k]);
      }
    }
    return skipped;
  }

  // The least distance that `wanted` rows do not exceed.
  __device__ double nth_least(i64 wanted) const {
    for (double bar = -1;;) {
      i64 count = 0;
      double next = infinity();
      const double skipped = search(bar, [&](i64, double distance) {
        if (distance <= bar) count++;
        else next = fmin(next, distance);
      });
      if (warp_sum(count) >= wanted || bar == infinity()) return bar;
      bar = warp_min(fmin(next, skipped));
    }
  }
};

// A warp for each query (x) and slice of the columns (y). `contrasts` starts at 0.
__global__ void contrast_neighbours(const double* __restrict__ points, i64 n_rows, i64 n_columns,
                                    const i64* __restrict__ starts, i64 n_classes,
                                    const i64* __restrict__ queries, i64 n_queries,
                                    const double* __restrict__ distances,
                                    const double* __restrict__ least, i64 n_neighbors, double tie,
                                    double* contrasts) {
  for (i64 place = warp_index(); place < n_queries; place += warp_count()) {
    const i64 query = queries[place], own_class = count_below(starts, n_classes, query + 1) - 1;
    const i64 n_others = n_rows - (starts[own_class + 1] - starts[own_class]);
    for (i64 label = 0; label < n_classes; label++) {
      const Distances near{distances + place * n_rows, least + place * strips_in(n_rows),
                           starts[label], starts[label + 1], query};
      const i64 wanted = min(n_neighbors, near.stop - near.first - (label == own_class));
      if (wanted == 0) continue;
      const double last = near.nth_least(wanted), low = last * (1 - tie), high = last * (1 + tie);
      i64 n_nearer = 0, n_tied = 0;
      near.search(high, [&](i64, double distance) {
        n_nearer += distance < low;
        n_tied += low <= distance && distance <= high;
      });
      const double tied_weight = (double)(wanted - warp_sum(n_nearer)) / warp_sum(n_tied);
      const double share = label == own_class ? -1.0 : (double)(near.stop - near.first) / n_others;

      for (i64 left = (i64)blockIdx.y * WARP; left < n_columns; left += (i64)gridDim.y * WARP) {
        const i64 column = min(left + lane_index(), n_columns - 1);
        const double own = points[query * n_columns + column];
        double total = 0, weights = 0;
        near.search(high, [&](i64 top, double distance) {
          u32 chosen = __ballot_sync(ALL_LANES, distance <= high);
          for (; chosen; chosen &= chosen - 1) {
            const i64 row = top + __ffs(chosen) - 1;
            const double other = points[row * n_columns + column];
            if (own != own || other != other) continue;
            const double weight = near.line[row] < low ? 1.0 : tied_weight;
            total += weight * difference<false>(own, other);
            weights += weight;
          }
        });
        if (left + lane_index() < n_columns && weights > 0)
          contrasts[place * n_columns + column] += share * (total / weights);
      }
    }
  }
}
