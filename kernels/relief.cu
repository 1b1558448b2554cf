// ReliefF and RReliefF: what the nearest rows say of each column.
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
  const i64* copies;
  i64 first, stop, query;

  __device__ i64 copies_of(i64 row) const { return copies[row] - (row == query); }

  // Calls visit(top, distance), a lane for each row from `top`, wherever a distance may be within
  // the bar. A row that does not count is infinitely far. Gives a lane's least of what it skipped.
  template <typename Visit>
  __device__ double search(double bar, Visit visit) const {
    double skipped = infinity();
    const i64 left_out = copies[query] == 1 ? query : -1;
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
          values[k] = first <= row && row < stop && row != left_out ? line[row] : infinity();
        }
#pragma unroll
        for (int k = 0; k < STRIP / WARP; k++)
          if (top + k * WARP < stop && top + (k + 1) * WARP > first) visit(top + k * WARP, values[k]);
      }
    }
    return skipped;
  }

  // The least distance that `wanted` copies do not exceed.
  __device__ double nth_least(i64 wanted) const {
    for (double bar = -1;;) {
      i64 count = 0;
      double next = infinity();
      const double skipped = search(bar, [&](i64 top, double distance) {
        if (distance <= bar) count += copies_of(top + lane_index());
        else next = fmin(next, distance);
      });
      next = warp_min(fmin(next, skipped));
      if (warp_sum(count) >= wanted || next == infinity()) return bar;
      bar = next;
    }
  }
};

// A query's nearest copies in one class. Those that tie for the last places share them.
struct Neighbours {
  const Distances near;
  const double* weights;
  double low, high, tied_share, total_weight;

  __device__ Neighbours(Distances near, const double* weights, i64 wanted, double tie)
      : near(near), weights(weights) {
    const double last = near.nth_least(wanted);
    low = last * (1 - tie), high = last * (1 + tie);
    i64 n_nearer = 0, n_tied = 0;
    double nearer_weight = 0, tied_weight = 0;
    near.search(high, [&](i64 top, double distance) {
      if (distance > high) return;
      const i64 row = top + lane_index(), copies = near.copies_of(row);
      if (distance < low) n_nearer += copies, nearer_weight += copies * weights[row];
      else n_tied += copies, tied_weight += copies * weights[row];
    });
    tied_share = (double)(wanted - warp_sum(n_nearer)) / warp_sum(n_tied);
    total_weight = warp_sum(nearer_weight + tied_share * tied_weight);
  }

  // Calls visit(row, weight, difference) for each that shares a value with the query. Each lane has
  // a column of its own, whose values lie `stride` apart.
  template <typename Visit>
  __device__ void compare(const double* column, i64 stride, Visit visit) const {
    const double own = column[near.query * stride];
    near.search(high, [&](i64 top, double distance) {
      for (u32 chosen = __ballot_sync(ALL_LANES, distance <= high); chosen; chosen &= chosen - 1) {
        const i64 row = top + __ffs(chosen) - 1;
        const double other = column[row * stride];
        if (own != own || other != other) continue;
        const double places = (near.line[row] < low ? 1.0 : tied_share) * near.copies_of(row);
        visit(row, places * weights[row], difference<false>(own, other));
      }
    });
  }
};

// A warp for each query (x) and slice of the columns (y). `contrasts` is (columns, queries), and
// starts at 0.
__global__ void contrast_neighbours(
    const double* __restrict__ points, i64 n_rows, i64 n_columns, const i64* __restrict__ copies,
    const double* __restrict__ weights, const i64* __restrict__ starts, i64 n_classes,
    const i64* __restrict__ class_copies, const double* __restrict__ class_weights,
    const i64* __restrict__ queries, i64 n_queries, const double* __restrict__ distances,
    const double* __restrict__ least, i64 n_neighbors, double tie, double* contrasts) {
  for (i64 place = warp_index(); place < n_queries; place += warp_count()) {
    const i64 query = queries[place], own_class = count_below(starts, n_classes, query + 1) - 1;
    double outside = 0;
    for (i64 label = 0; label < n_classes; label++)
      if (label != own_class) outside += class_weights[label];
    for (i64 label = 0; label < n_classes; label++) {
      const i64 wanted = min(n_neighbors, class_copies[label] - (label == own_class));
      if (wanted == 0) continue;
      const Distances near{distances + place * n_rows, least + place * strips_in(n_rows), copies,
                           starts[label], starts[label + 1], query};
      const Neighbours neighbours(near, weights, wanted, tie);
      const double share = (label == own_class ? -1.0 : class_weights[label] / outside) *
                           copies[query] * weights[query];
      for (i64 left = (i64)blockIdx.y * WARP; left < n_columns; left += (i64)gridDim.y * WARP) {
        const i64 column = min(left + lane_index(), n_columns - 1);
        double total = 0, present = 0;
        neighbours.compare(points + column, n_columns, [&](i64, double weight, double gap) {
          total += weight * gap;
          present += weight;
        });
        if (left + lane_index() < n_columns && present > 0)
          contrasts[column * n_queries + place] += share * (total / present);
      }
    }
  }
}

// The same grid. `sums` is (4, columns, queries).
__global__ void weigh_by_response(
    const double* __restrict__ points, i64 n_rows, i64 n_columns, const i64* __restrict__ copies,
    const double* __restrict__ weights, const i64* __restrict__ class_copies,
    const double* __restrict__ responses, const i64* __restrict__ queries, i64 n_queries,
    const double* __restrict__ distances, const double* __restrict__ least, i64 n_neighbors,
    double tie, double* sums) {
  for (i64 place = warp_index(); place < n_queries; place += warp_count()) {
    const i64 query = queries[place];
    const Distances near{distances + place * n_rows, least + place * strips_in(n_rows), copies,
                         0, n_rows, query};
    const Neighbours neighbours(near, weights, min(n_neighbors, class_copies[0] - 1), tie);
    const double share = copies[query] * weights[query] / neighbours.total_weight;
    for (i64 left = (i64)blockIdx.y * WARP; left < n_columns; left += (i64)gridDim.y * WARP) {
      const i64 column = min(left + lane_index(), n_columns - 1);
      double totals[4] = {};
      neighbours.compare(points + column, n_columns, [&](i64 row, double weight, double gap) {
        const double by_response = weight * fabs(responses[query] - responses[row]);
        totals[0] += by_response * gap, totals[1] += by_response;
        totals[2] += weight * gap, totals[3] += weight;
      });
      if (left + lane_index() >= n_columns) continue;
#pragma unroll
      for (int k = 0; k < 4; k++)
        sums[(k * n_columns + column) * n_queries + place] = share * totals[k];
    }
  }
}
