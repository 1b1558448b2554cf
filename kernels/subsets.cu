// Linear and Gaussian models for many subsets of the columns. `columns` is (subsets, width), and a
// task is fold * n_subsets + subset. See protocol/subsets.py.
#include "common.cuh"

constexpr int OUTPUTS = 4;  // The sums that a thread keeps, so that each load feeds several.
constexpr double TWO_PI = 6.283185307179586;

// A block factorises a subset in (width, width + n_sides) doubles: in shared memory, or else in its
// own part of `work`. The right sides follow each line, where factorising does their forward
// substitution too.
template <bool IN_SHARED>
struct Cholesky {
  i64 side, width;
  int n_sides;
  double* factor;

  __device__ Cholesky(i64 side, i64 width, int n_sides, double* work)
      : side(side), width(width), n_sides(n_sides),
        factor(IN_SHARED ? dynamic_shared<double>() : work + blockIdx.x * width * (width + n_sides)) {}

  // ridge(i), least(i) and right(i, k) give what line i needs. All of the block sees the solution.
  template <typename Ridge, typename Least, typename Right>
  __device__ void solve(const double* matrix, const i32* columns, int size, Ridge ridge, Least least,
                        Right right, double scale, double* solution) const {
    __shared__ double pivot;
    const i64 step = width + n_sides;
    for (i64 item = (i64)size * n_sides + threadIdx.x; item < width * n_sides; item += blockDim.x)
      solution[item] = 0;
    // Each line waits for the one before, so the slow reads are all done ahead.
    for (int i = threadIdx.x / WARP; i < size; i += blockDim.x / WARP)
      for (int j = i + lane_index(); j < size + n_sides; j += WARP) {
        const double entry = j < size ? matrix[columns[i] * side + columns[j]] : right(i, j - size);
        factor[i * step + j] = j == i ? entry + ridge(i) : entry;
      }
    __syncthreads();
    for (int i = 0; i < size; i++) {
      const double lowest = least(i);
      for (int j = i + threadIdx.x; j < size + n_sides; j += blockDim.x) {
        double rest = factor[i * step + j];
#pragma unroll 8
        for (int above = 0; above < i; above++)
          rest -= factor[above * step + i] * factor[above * step + j];
        factor[i * step + j] = rest;
        if (j == i) pivot = fmax(rest, lowest);
      }
      __syncthreads();
      const double inverse = 1 / sqrt(pivot);
      for (int j = i + threadIdx.x; j < size + n_sides; j += blockDim.x)
        factor[i * step + j] = j == i ? inverse : factor[i * step + j] * inverse;
      __syncthreads();
    }
    for (int i = size - 1; i >= 0; i--) {
      for (i64 item = threadIdx.x; item < (i64)(i + 1) * n_sides; item += blockDim.x) {
        const i64 line = item / n_sides, k = item % n_sides;
        const double known = factor[i * step + size + k] * factor[i * step + i];
        if (line == i) solution[item] = known * scale;
        else factor[line * step + size + k] -= factor[line * step + i] * known;
      }
      __syncthreads();
    }
  }
};

template <bool IN_SHARED>
__global__ void __launch_bounds__(WIDEST_BLOCK, 1)
    solve(const double* __restrict__ matrices, i64 n_matrices, i64 side,
          const i32* __restrict__ columns, const i32* __restrict__ sizes, i64 n_subsets, i64 width,
          int n_sides, double* work, double* solutions,
          const double* __restrict__ ridge, const double* __restrict__ floors,
          const double* __restrict__ right) {
  const Cholesky<IN_SHARED> cholesky(side, width, n_sides, work);
  for (i64 subset = blockIdx.x; subset < n_subsets; subset += gridDim.x) {
    const i64 first = subset * width;
    cholesky.solve(
        matrices + subset * n_matrices / n_subsets * side * side, columns + first, sizes[subset],
        [&](int i) { return ridge[first + i]; }, [&](int i) { return floors[first + i]; },
        [&](int i, int k) { return right[(first + i) * n_sides + k]; }, 1,
        solutions + first * n_sides);
  }
}

// A block gathers, regularises and solves a task's system, and then a warp adds up each bias.
template <bool IN_SHARED>
__global__ void __launch_bounds__(WIDEST_BLOCK, 1)
    fit_linear(const double* __restrict__ scatters, i64 n_folds, i64 side,
               const i32* __restrict__ columns, const i32* __restrict__ sizes, i64 n_subsets,
               i64 width, int n_sides, double* work, double* weights,
               const double* __restrict__ ridges, const double* __restrict__ diagonals,
               const double* __restrict__ freedom, const double* __restrict__ right,
               const double* __restrict__ centres, const double* __restrict__ intercepts,
               double jitter, int n_outputs, double* __restrict__ bias) {
  const Cholesky<IN_SHARED> cholesky(side, width, n_sides, work);
  for (i64 task = blockIdx.x; task < n_folds * n_subsets; task += gridDim.x) {
    const i64 fold = task / n_subsets, first = fold * side;
    const i32* own = columns + task % n_subsets * width;
    const int size = sizes[task % n_subsets];
    const double excess = size / freedom[fold], shrinkage = excess > 1 ? excess : jitter;
    double* solution = weights + task * width * n_sides;
    auto ridge = [&](int i) { return ridges[first + own[i]] + shrinkage * diagonals[first + own[i]]; };
    cholesky.solve(
        scatters + first * side, own, size, ridge, ridge,
        [&](int i, int k) { return right[(first + own[i]) * n_sides + k]; },
        excess > 1 ? 1 + excess : 1, solution);
    for (int output = threadIdx.x / WARP; output < n_outputs; output += blockDim.x / WARP) {
      const int k = output - (n_outputs - n_sides);
      double sum = 0;
      for (int i = lane_index(); i < size && k >= 0; i += WARP)
        sum += solution[(i64)i * n_sides + k] * centres[(first + own[i]) * n_sides + k];
      sum = warp_sum(sum);
      if (lane_index() == 0)
        bias[task * n_outputs + output] = intercepts[fold * n_outputs + output] - sum;
    }
  }
}

// A thread takes one class of one task.
__global__ void fit_gaussian(const double* __restrict__ means, const double* __restrict__ variances,
                             const double* __restrict__ smoothing,
                             const double* __restrict__ log_priors, i64 n_folds, i64 side,
                             i64 n_classes, const i32* __restrict__ columns,
                             const i32* __restrict__ sizes, i64 n_subsets, i64 width,
                             double* __restrict__ slopes, double* __restrict__ shifts,
                             double* __restrict__ bias) {
  for (i64 item = thread_index(); item < n_folds * n_subsets * n_classes; item += thread_count()) {
    const i64 task = item / n_classes, label = item % n_classes, fold = task / n_subsets;
    const i32* own = columns + task % n_subsets * width;
    const int size = sizes[task % n_subsets];
    double added = 0, logs = 0;
    for (int i = 0; i < size; i++) added = fmax(added, smoothing[fold * side + own[i]]);
    for (int i = 0; i < width; i++) {
      const i64 column = fold * side + own[i], out = (task * width + i) * n_classes + label;
      double slope = 0;
      if (i < size && smoothing[column] > 0) {
        const double variance = variances[column * n_classes + label] + added;
        slope = 1 / sqrt(2 * variance);
        logs += log(TWO_PI * variance);
      }
      slopes[out] = slope;
      shifts[out] = -slope * means[column * n_classes + label];
    }
    bias[item] = log_priors[fold * n_classes + label] - logs / 2;
  }
}

// The weights belong to the last outputs.
template <bool GAUSSIAN>
struct Terms {
  const i32 *columns, *sizes;
  i64 n_subsets, width;
  const double *weights, *shifts;
  i64 n_weighted;
  const double* bias;
  i64 n_outputs;

  // Calls take(output, score) for each output in turn. A row's values are `n_rows` apart.
  template <typename Take>
  __device__ void score(i64 task, const double* row, i64 n_rows, Take take) const {
    const i64 first = n_outputs - n_weighted, size = sizes[task % n_subsets];
    const i32* own = columns + task % n_subsets * width;
    const double* own_bias = bias + task * n_outputs;
    for (i64 output = 0; output < first; output++) take(output, own_bias[output]);
    for (i64 output = first; output < n_outputs; output += OUTPUTS) {
      double sums[OUTPUTS];
#pragma unroll
      for (int k = 0; k < OUTPUTS; k++) sums[k] = output + k < n_outputs ? own_bias[output + k] : 0;
      for (i64 i = 0; i < size; i++) {
        const double value = row[own[i] * n_rows];
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
          if (output + k >= n_outputs) continue;
          const i64 at = (task * width + i) * n_weighted + output - first + k;
          if (GAUSSIAN) {
            const double distance = value * weights[at] + shifts[at];
            sums[k] -= distance * distance;
          } else {
            sums[k] += value * weights[at];
          }
        }
      }
#pragma unroll
      for (int k = 0; k < OUTPUTS; k++)
        if (output + k < n_outputs) take(output + k, sums[k]);
    }
  }
};

// A thread scores one row (x) for one subset (y).
template <bool GAUSSIAN>
__global__ void score_rows(const double* __restrict__ tile, i64 n_rows,
                           const i32* __restrict__ columns, const i32* __restrict__ sizes,
                           i64 n_subsets, i64 width, const double* __restrict__ weights,
                           const double* __restrict__ shifts, i64 n_weighted,
                           const double* __restrict__ bias, i64 n_outputs,
                           double* __restrict__ scores) {
  const Terms<GAUSSIAN> terms{columns, sizes,      n_subsets, width,    weights,
                              shifts,  n_weighted, bias,      n_outputs};
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y)
    for (i64 row = thread_index(); row < n_rows; row += thread_count())
      terms.score(subset, tile + row, n_rows, [&](i64 output, double score) {
        scores[(subset * n_outputs + output) * n_rows + row] = score;
      });
}

// In the kernels below a block sums over one slice (y) of the rows of one task (x), in a fixed
// order. Blocks that run together share their rows in the cache.
struct Slice {
  i64 first, end;

  __device__ Slice(const i64* starts, i64 fold) {
    const i64 n_rows = starts[fold + 1] - starts[fold];
    first = starts[fold] + n_rows * blockIdx.y / gridDim.y;
    end = starts[fold] + n_rows * (blockIdx.y + 1) / gridDim.y;
  }
};

// Each thread chooses a class for one row, and then a warp adds up the rows given each class.
template <bool GAUSSIAN>
__global__ void count_choices(const double* __restrict__ tile, i64 n_rows,
                              const i32* __restrict__ columns, const i32* __restrict__ sizes,
                              i64 n_subsets, i64 width, const double* __restrict__ weights,
                              const double* __restrict__ shifts, i64 n_weighted,
                              const double* __restrict__ bias, i64 n_outputs,
                              const i64* __restrict__ starts, i64 n_tasks, bool is_weighted,
                              const double* __restrict__ row_weights,
                              const i32* __restrict__ labels, double* __restrict__ sums) {
  const Terms<GAUSSIAN> terms{columns, sizes,      n_subsets, width,    weights,
                              shifts,  n_weighted, bias,      n_outputs};
  __shared__ int choices[BLOCK];
  __shared__ double given[BLOCK];
  __shared__ double rightly[BLOCK];
  const int warp = threadIdx.x / WARP, n_warps = blockDim.x / WARP;
  for (i64 task = blockIdx.x; task < n_tasks; task += gridDim.x) {
    const Slice slice(starts, task / n_subsets);
    double* own = sums + (task * gridDim.y + blockIdx.y) * 2 * n_outputs;
    for (i64 label = warp; label < n_outputs && lane_index() == 0; label += n_warps)
      own[label] = own[n_outputs + label] = 0;
    for (i64 top = slice.first; top < slice.end; top += blockDim.x) {
      const i64 row = top + threadIdx.x;
      int choice = -1;
      if (row < slice.end) {
        double best = 0;
        terms.score(task, tile + row, n_rows, [&](i64 label, double score) {
          if (label == 0 || score > best) best = score, choice = label;
        });
        given[threadIdx.x] = is_weighted ? row_weights[row] : 1;
        rightly[threadIdx.x] = choice == labels[row] ? given[threadIdx.x] : 0;
      }
      choices[threadIdx.x] = choice;
      __syncthreads();
      for (i64 label = warp; label < n_outputs; label += n_warps) {
        double hits = 0, all = 0;
        for (u32 i = lane_index(); i < blockDim.x; i += WARP)
          if (choices[i] == label) hits += rightly[i], all += given[i];
        hits = warp_sum(hits), all = warp_sum(all);
        if (lane_index() == 0) own[label] += hits, own[n_outputs + label] += all;
      }
      __syncthreads();
    }
  }
}

template <bool GAUSSIAN>
__global__ void sum_errors(const double* __restrict__ tile, i64 n_rows,
                           const i32* __restrict__ columns, const i32* __restrict__ sizes,
                           i64 n_subsets, i64 width, const double* __restrict__ weights,
                           const double* __restrict__ shifts, i64 n_weighted,
                           const double* __restrict__ bias, i64 n_outputs,
                           const i64* __restrict__ starts, i64 n_tasks, bool is_weighted,
                           const double* __restrict__ row_weights,
                           const double* __restrict__ responses, bool is_squared,
                           double* __restrict__ sums) {
  const Terms<GAUSSIAN> terms{columns, sizes,      n_subsets, width,    weights,
                              shifts,  n_weighted, bias,      n_outputs};
  for (i64 task = blockIdx.x; task < n_tasks; task += gridDim.x) {
    const Slice slice(starts, task / n_subsets);
    double sum = 0;
    for (i64 row = slice.first + threadIdx.x; row < slice.end; row += blockDim.x)
      terms.score(task, tile + row, n_rows, [&](i64, double score) {
        const double error = fabs(score - responses[row]);
        sum += (is_weighted ? row_weights[row] : 1) * (is_squared ? error * error : error);
      });
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums[task * gridDim.y + blockIdx.y] = sum;
  }
}

template <bool GAUSSIAN>
__global__ void sum_log_losses(const double* __restrict__ tile, i64 n_rows,
                               const i32* __restrict__ columns, const i32* __restrict__ sizes,
                               i64 n_subsets, i64 width, const double* __restrict__ weights,
                               const double* __restrict__ shifts, i64 n_weighted,
                               const double* __restrict__ bias, i64 n_outputs,
                               const i64* __restrict__ starts, i64 n_tasks, bool is_weighted,
                               const double* __restrict__ row_weights,
                               const i32* __restrict__ labels, double least_chance,
                               double* __restrict__ sums) {
  const Terms<GAUSSIAN> terms{columns, sizes,      n_subsets, width,    weights,
                              shifts,  n_weighted, bias,      n_outputs};
  for (i64 task = blockIdx.x; task < n_tasks; task += gridDim.x) {
    const Slice slice(starts, task / n_subsets);
    double sum = 0;
    for (i64 row = slice.first + threadIdx.x; row < slice.end; row += blockDim.x) {
      double top = -infinity(), total = 0, own = 0;  // The odds are relative to the greatest so far.
      terms.score(task, tile + row, n_rows, [&](i64 label, double score) {
        const double odds = score == top ? 1 : exp(-fabs(score - top));
        total = score > top ? total * odds + 1 : total + odds;
        top = fmax(top, score);
        if (label == labels[row]) own = score;
      });
      const double loss = fmin(fmax(log(total) - (own - top), least_chance), -log(least_chance));
      sum += (is_weighted ? row_weights[row] : 1) * loss;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums[task * gridDim.y + blockIdx.y] = sum;
  }
}
