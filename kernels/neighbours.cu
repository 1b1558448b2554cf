// Nearest neighbours by brute force, for many subsets of the columns.
#include "common.cuh"

constexpr int CANDIDATES = 8;  // Measured together, so that a query's value is loaded once for all.

// A thread keeps the sorted neighbours of one query (x) for one subset (y). `distances` and `places`
// are (subsets, n_neighbors, n_queries); the distances start at infinity.
__global__ void nearest(const double* __restrict__ table, i64 n_table_rows,
                        const i64* __restrict__ rows, i64 n_candidates,
                        const double* __restrict__ queries, i64 n_queries,
                        const i32* __restrict__ columns, const i32* __restrict__ sizes,
                        i64 n_subsets, i64 width, i64 n_neighbors, double* distances, i32* places) {
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y) {
    const i64 size = sizes[subset];
    for (i64 query = thread_index(); query < n_queries; query += thread_count()) {
      const i64 first = subset * n_neighbors * n_queries + query;
      const i64 last = first + (n_neighbors - 1) * n_queries;
      for (i64 slot = 0; slot < n_neighbors; slot++) places[first + slot * n_queries] = (i32)slot;
      double worst = infinity();
      for (i64 start = 0; start < n_candidates; start += CANDIDATES) {
        i64 own_rows[CANDIDATES];
        double sums[CANDIDATES];
#pragma unroll
        for (int k = 0; k < CANDIDATES; k++) {
          own_rows[k] = rows[min(start + k, n_candidates - 1)];
          sums[k] = 0;
        }
        for (i64 place = 0; place < size; place++) {
          const i64 column = columns[subset * width + place];
          const double value = queries[column * n_queries + query];
#pragma unroll
          for (int k = 0; k < CANDIDATES; k++) {
            const double gap = value - table[column * n_table_rows + own_rows[k]];
            sums[k] = __dadd_rn(sums[k], __dmul_rn(gap, gap));  // Unfused: ties as on the CPU.
          }
        }
#pragma unroll
        for (int k = 0; k < CANDIDATES; k++) {
          if (start + k >= n_candidates || !(sums[k] < worst)) continue;
          i64 slot = last;
          for (; slot > first && sums[k] < distances[slot - n_queries]; slot -= n_queries) {
            distances[slot] = distances[slot - n_queries];
            places[slot] = places[slot - n_queries];
          }
          distances[slot] = sums[k];
          places[slot] = (i32)(start + k);
          worst = distances[last];
        }
      }
    }
  }
}
