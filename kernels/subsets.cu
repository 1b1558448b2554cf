// Linear and Gaussian models for many subsets of the columns. `columns` is (subsets, width).
#include "tally.cuh"

constexpr int OUTPUTS = 4;  // The sums that a thread keeps, so that each load feeds several.

// A block factorises a subset in (width, width + n_outputs) doubles: in shared memory, or else in
// its own part of `work`. The right sides follow each line, where factorising does their forward
// substitution too.
__global__ void __launch_bounds__(WIDEST_BLOCK)
    solve(const double* __restrict__ matrices, i64 n_matrices, i64 side,
          const i32* __restrict__ columns, const i32* __restrict__ sizes, i64 n_subsets, i64 width,
          const double* __restrict__ ridge, const double* __restrict__ floors,
          const double* __restrict__ right, int n_outputs, bool in_shared, double* work,
          double* __restrict__ solutions) {
  __shared__ double pivot;
  const i64 step = width + n_outputs;
  double* factor = in_shared ? dynamic_shared<double>() : work + blockIdx.x * width * step;
  for (i64 subset = blockIdx.x; subset < n_subsets; subset += gridDim.x) {
    const double* matrix = matrices + subset % n_matrices * side * side;
    const i64 first = subset * width;
    const int size = sizes[subset];
    // Each line waits for the one before, so the slow reads are all done ahead.
    for (int i = threadIdx.x / WARP; i < size; i += blockDim.x / WARP)
      for (int j = i + lane_index(); j < size + n_outputs; j += WARP) {
        const double entry = j < size ? matrix[columns[first + i] * side + columns[first + j]]
                                      : right[(first + i) * n_outputs + j - size];
        factor[i * step + j] = j == i ? entry + ridge[first + i] : entry;
      }
    __syncthreads();
    for (int i = 0; i < size; i++) {
      const double least = floors[first + i];
      for (int j = i + threadIdx.x; j < size + n_outputs; j += blockDim.x) {
        double rest = factor[i * step + j];
#pragma unroll 8
        for (int above = 0; above < i; above++)
          rest -= factor[above * step + i] * factor[above * step + j];
        factor[i * step + j] = rest;
        if (j == i) pivot = fmax(rest, least);
      }
      __syncthreads();
      const double inverse = 1 / sqrt(pivot);
      for (int j = i + threadIdx.x; j < size + n_outputs; j += blockDim.x)
        factor[i * step + j] = j == i ? inverse : factor[i * step + j] * inverse;
      __syncthreads();
    }
    for (int i = size - 1; i >= 0; i--) {
      for (i64 item = threadIdx.x; item < (i64)(i + 1) * n_outputs; item += blockDim.x) {
        const i64 line = item / n_outputs, output = item % n_outputs;
        const double known = factor[i * step + size + output] * factor[i * step + i];
        if (line == i) solutions[(first + i) * n_outputs + output] = known;
        else factor[line * step + size + output] -= factor[line * step + i] * known;
      }
      __syncthreads();
    }
  }
}

// As in protocol/subsets.py. The weights belong to the last outputs.
template <bool GAUSSIAN>
struct Terms {
  const i32 *columns, *sizes;
  i64 width;
  const double *weights, *shifts;
  i64 n_weighted;
  const double* bias;
  i64 n_outputs;

  // Calls take(output, score) for each output in turn. A row's values are `n_rows` apart.
  template <typename Take>
  __device__ void score(i64 subset, const double* row, i64 n_rows, Take take) const {
    const i64 first = n_outputs - n_weighted, size = sizes[subset];
    const double* own_bias = bias + subset * n_outputs;
    for (i64 output = 0; output < first; output++) take(output, own_bias[output]);
    for (i64 output = first; output < n_outputs; output += OUTPUTS) {
      double sums[OUTPUTS];
#pragma unroll
      for (int k = 0; k < OUTPUTS; k++) sums[k] = output + k < n_outputs ? own_bias[output + k] : 0;
      for (i64 place = subset * width; place < subset * width + size; place++) {
        const double value = row[columns[place] * n_rows];
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
          if (output + k >= n_outputs) continue;
          const i64 at = place * n_weighted + output - first + k;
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
  const Terms<GAUSSIAN> terms{columns, sizes, width, weights, shifts, n_weighted, bias, n_outputs};
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y)
    for (i64 row = thread_index(); row < n_rows; row += thread_count())
      terms.score(subset, tile + row, n_rows, [&](i64 output, double score) {
        scores[(subset * n_outputs + output) * n_rows + row] = score;
      });
}

// Likewise, keeping only the best class. Threads past the last row repeat it, and are not counted.
template <bool GAUSSIAN>
__global__ void count_hits(const double* __restrict__ tile, i64 n_rows,
                           const i32* __restrict__ columns, const i32* __restrict__ sizes,
                           i64 n_subsets, i64 width, const double* __restrict__ weights,
                           const double* __restrict__ shifts, i64 n_weighted,
                           const double* __restrict__ bias, i64 n_classes,
                           const i32* __restrict__ labels, int room, i64* hits) {
  const Terms<GAUSSIAN> terms{columns, sizes, width, weights, shifts, n_weighted, bias, n_classes};
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y) {
    Tally<i64> tally(hits + subset * n_classes, 1, n_classes, blockDim.x, room);
    for (i64 top = (i64)blockIdx.x * blockDim.x; top < n_rows; top += thread_count()) {
      const i64 row = min(top + threadIdx.x, n_rows - 1);
      int choice = 0;
      double best = 0;
      terms.score(subset, tile + row, n_rows, [&](i64 label, double score) {
        if (label == 0 || score > best) best = score, choice = label;
      });
      tally.add(choice, top + threadIdx.x < n_rows && choice == labels[row]);
    }
    tally.finish();
  }
}
