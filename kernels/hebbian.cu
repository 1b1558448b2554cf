// Sanger's rule. Each row needs the weights that the one before left, so one block does it all.
#include "common.cuh"

constexpr int RATE = 0, MEAN_WEIGHT = 1, VARIANCE_WEIGHT = 2, SCHEDULE_WIDTH = 3;

// `x` and `y` are scratch. The last of `y` is x . x, as the last of `variances` is its mean.
__global__ void __launch_bounds__(WIDEST_BLOCK)
    learn(const double* __restrict__ rows, i64 n_rows, i64 n_columns,
          const double* __restrict__ schedule, bool relative, double* weights, i64 n_components,
          double* mean, double* variances, double* x, double* y) {
  for (i64 row = 0; row < n_rows; row++) {
    const double* now = schedule + row * SCHEDULE_WIDTH;
    for (i64 j = threadIdx.x; j < n_columns; j += blockDim.x) {
      mean[j] += now[MEAN_WEIGHT] * (rows[row * n_columns + j] - mean[j]);
      x[j] = rows[row * n_columns + j] - mean[j];
    }
    __syncthreads();
    for (i64 i = warp_index(); i <= n_components; i += warp_count()) {
      const double* line = i < n_components ? weights + i * n_columns : x;
      double total = 0;
      for (i64 j = lane_index(); j < n_columns; j += WARP) total += line[j] * x[j];
      total = warp_sum(total);
      if (lane_index() == 0) {
        y[i] = total;
        const double square = i < n_components ? total * total : total;
        variances[i] += now[VARIANCE_WEIGHT] * (square - variances[i]);
      }
    }
    __syncthreads();
    const double energy = y[n_components];
    double rate = now[RATE];
    if (relative && energy > 0) rate /= fmax(variances[n_components], energy / 10);
    for (i64 j = threadIdx.x; j < n_columns; j += blockDim.x) {
      double residual = x[j];
      for (i64 i = 0; i < n_components; i++) {
        residual -= y[i] * weights[i * n_columns + j];
        weights[i * n_columns + j] += rate * y[i] * residual;
      }
    }
  }
}
