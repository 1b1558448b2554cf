// Moments by class. A warp summarises each piece of a run; then the pieces merge in a fixed order.
#include "runs.cuh"

constexpr int PER_LANE = 32;
constexpr int PIECE = PER_LANE * WARP;

// The last axis of a state, as in protocol/moments.py.
struct Moments {
  double count, mean, m2, m3, m4, minimum, maximum, infinite;
};

__device__ inline Moments no_moments() { return {0, 0, 0, 0, 0, infinity(), -infinity(), 0}; }

// Pebay (2008), "Formulas for robust, one-pass parallel computation of covariances".
__device__ inline Moments merged(Moments x, Moments y) {
  x.infinite = y.infinite = x.infinite + y.infinite;
  if (y.count == 0) return x;
  if (x.count == 0) return y;
  double n = x.count + y.count, a = x.count / n, b = y.count / n;
  double delta = y.mean - x.mean, square = delta * delta, between = square * x.count * b;
  return {n,
          x.mean + delta * b,
          x.m2 + y.m2 + between,
          x.m3 + y.m3 + between * delta * (a - b) + 3 * delta * (a * y.m2 - b * x.m2),
          x.m4 + y.m4 + between * square * (a * a - a * b + b * b) +
              6 * square * (a * a * y.m2 + b * b * x.m2) + 4 * delta * (a * y.m3 - b * x.m3),
          fmin(x.minimum, y.minimum),
          fmax(x.maximum, y.maximum),
          x.infinite};
}

__device__ inline double from_above(double value, int gap) {
  return __shfl_down_sync(ALL_LANES, value, gap);
}

__device__ inline Moments from_above(Moments x, int gap) {
  return {from_above(x.count, gap),   from_above(x.mean, gap),    from_above(x.m2, gap),
          from_above(x.m3, gap),      from_above(x.m4, gap),      from_above(x.minimum, gap),
          from_above(x.maximum, gap), from_above(x.infinite, gap)};
}

// A lane's share of a piece, in registers, so that two passes read memory once. NaN pads it.
template <typename T>
__device__ inline void load_share(T (&share)[PER_LANE], const T* values, int size) {
#pragma unroll
  for (int k = 0; k < PER_LANE; k++) {
    int row = k * WARP + lane_index();
    share[k] = row < size ? values[row] : (T)not_a_number();
  }
}

template <typename T>
__device__ inline Moments warp_moments(const T* values, int size, double scale) {
  T share[PER_LANE];
  load_share(share, values, size);
  double total = 0, low = infinity(), high = -infinity();
  int count = 0, infinite = 0;
#pragma unroll
  for (int k = 0; k < PER_LANE; k++) {
    if (k * WARP >= size) break;
    double value = widen(share[k]);
    infinite += fabs(value) == infinity();
    if (!is_present(value)) continue;
    count++;
    total += value * scale;
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  int both = warp_sum(count | infinite << 16);
  count = both & 0xffff, infinite = both >> 16;
  total = warp_sum(total), low = warp_min(low), high = warp_max(high);
  // The sum of equal values rounds: their mean must still be that value, exactly.
  double mean = !count ? 0 : low == high ? low * scale : total / count;
  double m2 = 0, m3 = 0, m4 = 0;
  if (low < high) {
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
      if (k * WARP >= size) break;
      double value = widen(share[k]);
      double distance = is_present(value) ? value * scale - mean : 0, square = distance * distance;
      m2 += square, m3 += square * distance, m4 += square * square;
    }
    m2 = warp_sum(m2), m3 = warp_sum(m3), m4 = warp_sum(m4);
  }
  return {(double)count, mean, m2, m3, m4, low, high, (double)infinite};
}

// `partials` is (columns, pieces) of Moments.
template <typename T>
__global__ void summarise_pieces(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                                 const i64* __restrict__ starts, i64 n_classes, i64 n_pieces,
                                 const double* __restrict__ scale, double* __restrict__ partials) {
  for (i64 task = warp_index(); task < n_columns * n_pieces; task += warp_count()) {
    i64 column = task / n_pieces;
    Piece piece = find_piece(starts, n_classes, task % n_pieces, PIECE);
    Moments moments = no_moments();
    if (int size = piece.end - piece.begin)
      moments = warp_moments(tile + column * n_rows + piece.begin, size, scale[column]);
    if (lane_index() == 0) reinterpret_cast<Moments*>(partials)[task] = moments;
  }
}

// A warp for each class of each column.
__global__ void merge_pieces(const double* __restrict__ partials, i64 n_columns,
                             const i64* __restrict__ starts, i64 n_classes, i64 n_pieces,
                             double* __restrict__ state) {
  for (i64 task = warp_index(); task < n_columns * n_classes; task += warp_count()) {
    i64 column = task / n_classes, label = task % n_classes;
    i64 first = first_piece(starts, label, PIECE), last = first_piece(starts, label + 1, PIECE);
    const Moments* pieces = reinterpret_cast<const Moments*>(partials) + column * n_pieces;
    Moments moments = no_moments();
    for (i64 i = first + lane_index(); i < last; i += WARP) moments = merged(moments, pieces[i]);
    // Only lane 0 ends with the right answer.
    for (int gap = WARP / 2; gap; gap /= 2)
      if (gap < last - first) moments = merged(moments, from_above(moments, gap));
    Moments* cell = reinterpret_cast<Moments*>(state) + task;
    if (lane_index() == 0) *cell = merged(*cell, moments);
  }
}

__global__ void merge_states(double* state, const double* other, i64 n_cells) {
  Moments* cells = reinterpret_cast<Moments*>(state);
  for (i64 i = thread_index(); i < n_cells; i += thread_count())
    cells[i] = merged(cells[i], reinterpret_cast<const Moments*>(other)[i]);
}

// `partials` is (columns, pieces).
template <typename T>
__global__ void sum_deviations(const T* __restrict__ tile, i64 n_columns, i64 n_rows,
                               const i64* __restrict__ starts, i64 n_classes, i64 n_pieces,
                               const double* __restrict__ scale, const double* __restrict__ means,
                               double* __restrict__ partials) {
  for (i64 task = warp_index(); task < n_columns * n_pieces; task += warp_count()) {
    i64 column = task / n_pieces;
    Piece piece = find_piece(starts, n_classes, task % n_pieces, PIECE);
    int size = piece.end - piece.begin;
    T share[PER_LANE];
    load_share(share, tile + column * n_rows + piece.begin, size);
    double factor = scale[column], mean = means[column * n_classes + piece.label], total = 0;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
      if (k * WARP >= size) break;
      double distance = fabs(widen(share[k]) * factor - mean);
      if (is_present(distance)) total += distance;
    }
    total = warp_sum(total);
    if (lane_index() == 0) partials[task] = total;
  }
}

// One column's factor of the overlap volume of two classes.
__device__ inline double overlap(double low_a, double high_a, double low_b, double high_b) {
  double spanned = fmax(high_a, high_b) - fmin(low_a, low_b);
  if (!(low_a < infinity() && low_b < infinity() && spanned > 0)) return 1;
  return fmax(fmin(high_a, high_b) - fmax(low_a, low_b), 0.0) / spanned;
}

// A block for each class (x) and slice of the later classes (y), and `width` lanes (a power of two)
// for each pair. `partials` is (classes, slices).
__global__ void sum_overlaps(const double* __restrict__ minimum, const double* __restrict__ maximum,
                             i64 n_classes, i64 n_columns, i64 first, i64 last, int width,
                             double* __restrict__ partials) {
  int pairs_at_once = blockDim.x / width, part = threadIdx.x % width;
  for (i64 a = first + blockIdx.x; a < last; a += gridDim.x) {
    double total = 0;
    i64 next = a + 1 + blockIdx.y * pairs_at_once;
    for (; next < n_classes; next += gridDim.y * pairs_at_once) {
      i64 b = next + threadIdx.x / width;
      double volume = b < n_classes;
      for (i64 column = part; column < n_columns && volume != 0; column += width) {
        i64 in_a = a * n_columns + column, in_b = b * n_columns + column;
        volume *= overlap(minimum[in_a], maximum[in_a], minimum[in_b], maximum[in_b]);
      }
      for (int gap = width / 2; gap; gap /= 2) volume *= __shfl_xor_sync(ALL_LANES, volume, gap);
      if (part == 0) total += volume;
    }
    total = block_sum(total);
    if (threadIdx.x == 0) partials[(a - first) * gridDim.y + blockIdx.y] = total;
  }
}
