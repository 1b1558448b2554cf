// Box counting of a table with one column left out, for many such columns at once.
#include "common.cuh"

__device__ inline u64 term(u64 position, u64 shift, u64 salt) {
  const u64 cell = position >> shift;
  return (cell ^ cell >> 29) * salt;
}

__global__ void add_columns(const u64* __restrict__ positions, i64 n_rows,
                            const u64* __restrict__ shifts, const u64* __restrict__ salts,
                            const i64* __restrict__ columns, i64 n_columns, u64* keys) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    u64 key = keys[row];
    for (i64 place = 0; place < n_columns; place++) {
      const i64 column = columns[place];
      key += term(positions[column * n_rows + row], shifts[column], salts[column]);
    }
    keys[row] = key;
  }
}

// Threads for the rows (x) of each column (y).
__global__ void take_out(const u64* __restrict__ positions, i64 n_rows,
                         const u64* __restrict__ shifts, const u64* __restrict__ salts,
                         const i64* __restrict__ columns, i64 n_columns,
                         const u64* __restrict__ keys, u64* __restrict__ rest) {
  for (i64 place = blockIdx.y; place < n_columns; place += gridDim.y) {
    const i64 column = columns[place];
    for (i64 row = thread_index(); row < n_rows; row += thread_count())
      rest[place * n_rows + row] =
          keys[row] - term(positions[column * n_rows + row], shifts[column], salts[column]);
  }
}

// Threads for the keys (x) of each sorted line (y). The last key of a run finds the first.
__global__ void square_runs(const u64* __restrict__ ascending, i64 n_lines, i64 n_rows, i64* sums) {
  for (i64 place = blockIdx.y; place < n_lines; place += gridDim.y) {
    const u64* line = ascending + place * n_rows;
    i64 total = 0;
    for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
      if (row + 1 < n_rows && line[row + 1] == line[row]) continue;
      const bool alone = row == 0 || line[row - 1] != line[row];
      const i64 length = alone ? 1 : row + 1 - count_below(line, row, line[row]);
      total += length * length;
    }
    total = warp_sum(total);
    if (lane_index() == 0) atomic_add(sums + place, total);
  }
}
