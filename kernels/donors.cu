// For each gap of some rows, the nearest rows that have a value in its place.
#include "keys.cuh"

constexpr int QUERIES = 8;  // Measured together, so that a row's value is loaded once for all.
constexpr int DROPPED_BITS = 12;  // As in protocol/donors.py.

__device__ inline double rounded(double distance) {
  const i64 bits = __double_as_longlong(distance) + (1 << (DROPPED_BITS - 1));
  return __longlong_as_double(bits >> DROPPED_BITS << DROPPED_BITS);
}

// A thread for each row (x) and run of queries (y). The queries are scaled already.
__global__ void mean_squares(const double* __restrict__ table, i64 n_columns, i64 n_rows,
                             const double* __restrict__ scales, i64 n_numeric,
                             const double* __restrict__ queries, i64 n_queries,
                             double* __restrict__ tile) {
  for (i64 top = (i64)blockIdx.y * QUERIES; top < n_queries; top += (i64)gridDim.y * QUERIES) {
    for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
      double sums[QUERIES] = {};
      int counts[QUERIES] = {};
      for (i64 column = 0; column < n_columns; column++) {
        const double scale = scales[column];
        const double value = __dmul_rn(table[column * n_rows + row], scale);  // Equals must cancel.
#pragma unroll
        for (int k = 0; k < QUERIES; k++) {
          double gap = value - queries[min(top + k, n_queries - 1) * n_columns + column];
          if (gap != gap) continue;
          if (column >= n_numeric && gap != 0) gap = scale;
          sums[k] += gap * gap;
          counts[k]++;
        }
      }
#pragma unroll
      for (int k = 0; k < QUERIES; k++) {
        if (top + k >= n_queries) continue;
        tile[(top + k) * n_rows + row] = counts[k] ? rounded(sums[k] / counts[k]) : infinity();
      }
    }
  }
}

struct Donor {
  double distance;
  i64 row;
};

// The first donor to come after `last`, among every `step`-th row from `first`.
__device__ inline Donor next_donor(const double* line, const double* values, i64 n_rows, i64 first,
                                   i64 step, Donor last) {
  Donor best = {infinity(), -1};
#pragma unroll 4
  for (i64 row = first; row < n_rows; row += step) {
    const double distance = line[row];
    const bool is_later = distance > last.distance || (distance == last.distance && row > last.row);
    if (distance < best.distance && is_later && is_present(values[row])) best = {distance, row};
  }
  return best;
}

__device__ inline Donor warp_first(Donor own) {
  const double least = warp_min(own.distance);
  return {least, (i64)warp_least(own.distance == least ? (u64)own.row : NO_KEY)};
}

// A warp for each gap, which is a place in the queries. A lane holds the best of its share of the
// rows, so after each donor only the winner's share is searched again, and by the whole warp.
__global__ void nearest_donors(const double* __restrict__ table, i64 n_columns, i64 n_rows,
                               const double* __restrict__ tile, const i64* __restrict__ gaps,
                               i64 n_gaps, i64 k, i32* __restrict__ rows,
                               double* __restrict__ distances) {
  const int lane = lane_index();
  for (i64 gap = warp_index(); gap < n_gaps; gap += warp_count()) {
    const double* line = tile + gaps[gap] / n_columns * n_rows;
    const double* values = table + gaps[gap] % n_columns * n_rows;
    Donor own = next_donor(line, values, n_rows, lane, WARP, {-1.0, -1});
    for (i64 slot = 0; slot < k; slot++) {
      const Donor best = warp_first(own);
      if (lane == 0) {
        rows[gap * k + slot] = (i32)best.row;
        distances[gap * k + slot] = best.distance;
      }
      if (best.row < 0) continue;
      const int winner = best.row % WARP;
      const Donor next =
          warp_first(next_donor(line, values, n_rows, winner + lane * WARP, WARP * WARP, best));
      if (lane == winner) own = next;
    }
  }
}
