// E[n ln(n / mean)] for the hypergeometric count n of a cell whose levels have a and b rows.
#include "common.cuh"

constexpr int N_MOMENTS = 16;  // As in protocol/chance.py.

__device__ inline double term(double count, double mean) {
  return count > 0 ? count * log(count / mean) : 0.0;
}

// Outwards from the likeliest count. Past a possible count, the probability is 0.
__device__ inline double by_counts(double a, double b, double n_rows, double negligible) {
  const double mean = a * b / n_rows, rest = n_rows - a - b;
  const double mode = fmin(fmax(floor((a + 1) * (b + 1) / (n_rows + 2)), -rest), fmin(a, b));
  double total = 0, mass = 0;
  for (double count = mode, chance = 1; chance > negligible; count++) {
    total += chance * term(count, mean);
    mass += chance;
    chance *= (a - count) * (b - count) / ((count + 1) * (rest + count + 1));
  }
  for (double count = mode, chance = 1;; count--) {
    chance *= count * (rest + count) / ((a - count + 1) * (b - count + 1));
    if (chance <= negligible) return total / mass;
    total += chance * term(count - 1, mean);
    mass += chance;
  }
}

// Taylor's series about the mean. Each central moment follows from the lower ones.
__device__ inline double by_moments(double a, double b, double n_rows) {
  const double mean = a * b / n_rows;
  const double product = (a - mean) * (b - mean), spare = (a - mean) + (b - mean);
  double moments[N_MOMENTS + 1] = {1.0};
  double total = 0, power = -1;
#pragma unroll
  for (int k = 1; k < N_MOMENTS; k++) {
    double moment = 0, binomial = 1;
#pragma unroll
    for (int j = 0; j < k; j++) {
      moment += binomial * (product * moments[j] - spare * moments[j + 1] + moments[j + 2]);
      binomial *= (double)(k - j) / (j + 1);
    }
    moments[k + 1] = moment / (n_rows - k);
    power /= -mean;
    total += power * moments[k + 1] / (k * (k + 1));
  }
  return total;
}

// A warp for each size.
__global__ void expected_terms(const double* __restrict__ sizes, i64 n_sizes,
                               const double* __restrict__ others,
                               const double* __restrict__ repeats, i64 n_others, double n_rows,
                               double min_series_mean, double negligible, double* sums) {
  for (i64 place = warp_index(); place < n_sizes; place += warp_count()) {
    double total = 0;
    for (i64 other = lane_index(); other < n_others; other += WARP) {
      const double a = sizes[place], b = others[other];
      const bool is_small = a * b < min_series_mean * n_rows;
      total += repeats[other] *
               (is_small ? by_counts(a, b, n_rows, negligible) : by_moments(a, b, n_rows));
    }
    total = warp_sum(total);
    if (lane_index() == 0) sums[place] = total;
  }
}
