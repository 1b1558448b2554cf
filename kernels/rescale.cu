// An affine map of each column, and rows of unit norm.
#include "common.cuh"

// The matrices are `n_lines` by `length`, and neighbouring threads go along a line: a row of the
// table if `by_rows`, or else a column.
template <typename In, typename Out>
__global__ void rescale(const In* __restrict__ source, i64 source_line_step, i64 source_step,
                        Out* __restrict__ target, i64 target_line_step, i64 target_step,
                        i64 n_lines, i64 length, bool by_rows, const double* __restrict__ affine,
                        double low, double high, i64* __restrict__ gaps) {
  const i64 n_columns = by_rows ? length : n_lines;
  i64 n_nan = 0, n_infinite = 0;
  for (i64 item = thread_index(); item < n_lines * length; item += thread_count()) {
    const i64 line = item / length, place = item % length, column = by_rows ? place : line;
    double value = widen(source[line * source_line_step + place * source_step]);
    n_nan += value != value;
    n_infinite += fabs(value) == infinity();
    value = (value * affine[column] - affine[n_columns + column]) / affine[2 * n_columns + column];
    value = value < low ? low : value > high ? high : value;
    target[line * target_line_step + place * target_step] = (Out)value;
  }
  n_nan = warp_sum(n_nan);
  n_infinite = warp_sum(n_infinite);
  if (lane_index() == 0 && n_nan) atomic_add(gaps, n_nan);
  if (lane_index() == 0 && n_infinite) atomic_add(gaps + 1, n_infinite);
}

// A warp to a row. Values are divided by the largest first, so that their squares stay in range.
template <typename T>
__global__ void normalize(T* rows, i64 n_rows, i64 n_columns, double power) {
  for (i64 line = warp_index(); line < n_rows; line += warp_count()) {
    T* row = rows + line * n_columns;
    double peak = 0, total = 0;
    for (i64 j = lane_index(); j < n_columns; j += WARP) peak = fmax(peak, fabs(widen(row[j])));
    peak = warp_max(peak);
    if (peak == 0) continue;
    for (i64 j = lane_index(); j < n_columns; j += WARP) {
      const double size = fmax(fabs(widen(row[j])) / peak, 0.0);  // fmax drops NaN.
      total += power == 2 ? size * size : size;
    }
    total = warp_sum(total);
    const double norm = power == 2 ? sqrt(total) : power == 1 ? total : 1.0;
    for (i64 j = lane_index(); j < n_columns; j += WARP) row[j] = (T)(widen(row[j]) / peak / norm);
  }
}
