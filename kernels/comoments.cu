// Weighted moments by class, of each column alone and together with a response.
#include "common.cuh"

// As in protocol/comoments.py.
enum {
  COUNT, WEIGHT, SQUARED_WEIGHT, MEAN, M2, RESPONSE_MEAN, RESPONSE_M2, PRODUCT,
  MINIMUM, MAXIMUM, INFINITE, N_FIELDS
};

// A warp for each piece of each class of each column: first the means, then the distances to them.
template <typename T>
__global__ void measure_pieces(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                               const i64* __restrict__ starts, i64 n_classes, i64 n_pieces,
                               const double* __restrict__ scale, const double* __restrict__ weights,
                               const double* __restrict__ responses, double* __restrict__ pieces) {
  for (i64 task = warp_index(); task < n_columns * n_classes * n_pieces; task += warp_count()) {
    const i64 piece = task % n_pieces, label = task / n_pieces % n_classes;
    const i64 column = task / n_pieces / n_classes, size = starts[label + 1] - starts[label];
    const i64 first = starts[label] + size * piece / n_pieces + lane_index();
    const i64 stop = starts[label] + size * (piece + 1) / n_pieces;
    const T* line = tile + column * n_rows;

    double count = 0, total = 0, squares = 0, sum = 0, response_sum = 0, infinite = 0;
    double low = infinity(), high = -infinity();
    for (i64 row = first; row < stop; row += WARP) {
      const double value = widen(line[row]), weight = weights[row];
      infinite += fabs(value) == infinity();
      if (!is_present(value)) continue;
      count += 1;
      total += weight;
      squares += weight * weight;
      sum += weight * (value * scale[column]);
      response_sum += weight * responses[row];
      low = fmin(low, value);
      high = fmax(high, value);
    }
    count = warp_sum(count), total = warp_sum(total), squares = warp_sum(squares);
    sum = warp_sum(sum), response_sum = warp_sum(response_sum), infinite = warp_sum(infinite);
    low = warp_min(low), high = warp_max(high);
    // The sum of equal values rounds: their mean must still be that value, exactly.
    const double mean = low == high ? low * scale[column] : sum / total;
    const double centre = response_sum / total;

    double m2 = 0, response_m2 = 0, product = 0;
    for (i64 row = first; row < stop; row += WARP) {
      const double value = widen(line[row]);
      if (!is_present(value)) continue;
      const double dx = value * scale[column] - mean, dy = responses[row] - centre;
      m2 += weights[row] * dx * dx;
      response_m2 += weights[row] * dy * dy;
      product += weights[row] * dx * dy;
    }
    m2 = warp_sum(m2), response_m2 = warp_sum(response_m2), product = warp_sum(product);
    if (lane_index() == 0) {
      double* out = pieces + task * N_FIELDS;
      out[COUNT] = count, out[WEIGHT] = total, out[SQUARED_WEIGHT] = squares;
      out[MEAN] = mean, out[M2] = m2, out[PRODUCT] = product;
      out[RESPONSE_MEAN] = centre, out[RESPONSE_M2] = response_m2;
      out[MINIMUM] = low, out[MAXIMUM] = high, out[INFINITE] = infinite;
    }
  }
}

// A thread for each cell of the state. Chan, Golub and LeVeque (1979), with weights for counts.
__global__ void merge_pieces(double* states, i64 n_cells, const double* __restrict__ pieces,
                             i64 n_pieces) {
  for (i64 cell = thread_index(); cell < n_cells; cell += thread_count())
    for (i64 piece = 0; piece < n_pieces; piece++) {
      double* state = states + cell * N_FIELDS;
      const double* other = pieces + (cell * n_pieces + piece) * N_FIELDS;
      state[INFINITE] += other[INFINITE];
      if (other[COUNT] == 0) continue;
      const double share = other[WEIGHT] / (state[WEIGHT] + other[WEIGHT]);
      const double dx = other[MEAN] - state[MEAN], dy = other[RESPONSE_MEAN] - state[RESPONSE_MEAN];
      const double between = state[WEIGHT] * share;
      state[M2] += other[M2] + between * dx * dx;
      state[RESPONSE_M2] += other[RESPONSE_M2] + between * dy * dy;
      state[PRODUCT] += other[PRODUCT] + between * dx * dy;
      state[MEAN] += dx * share;
      state[RESPONSE_MEAN] += dy * share;
      state[COUNT] += other[COUNT];
      state[WEIGHT] += other[WEIGHT];
      state[SQUARED_WEIGHT] += other[SQUARED_WEIGHT];
      state[MINIMUM] = fmin(state[MINIMUM], other[MINIMUM]);
      state[MAXIMUM] = fmax(state[MAXIMUM], other[MAXIMUM]);
    }
}
