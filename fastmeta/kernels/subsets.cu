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

// A thread scores one row (x) for one subset (y). The weights belong to the last outputs.
template <bool GAUSSIAN>
__global__ void score_rows(const double* __restrict__ tile, i64 n_rows,
                           const i32* __restrict__ columns, const i32* __restrict__ sizes,
                           i64 n_subsets, i64 width, const double* __restrict__ weights,
                           const double* __restrict__ shifts, i64 n_weighted,
                           const double* __restrict__ bias, i64 n_outputs,
                           double* __restrict__ scores) {
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y) {
    const i64 first_line = (subset + 1) * n_outputs - n_weighted, size = sizes[subset];
    for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
      for (i64 line = subset * n_outputs; line < first_line; line++)
        scores[line * n_rows + row] = bias[line];
      for (i64 output = 0; output < n_weighted; output += OUTPUTS) {
        double sums[OUTPUTS];
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++)
          sums[k] = output + k < n_weighted ? bias[first_line + output + k] : 0;
        for (i64 place = subset * width; place < subset * width + size; place++) {
          const double value = tile[columns[place] * n_rows + row];
#pragma unroll
          for (int k = 0; k < OUTPUTS; k++) {
            if (output + k >= n_weighted) continue;
            const i64 at = place * n_weighted + output + k;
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
          if (output + k < n_weighted) scores[(first_line + output + k) * n_rows + row] = sums[k];
      }
    }
  }
}

// A block for each `length` rows (x) of each subset (y).
__global__ void count_hits(const double* __restrict__ scores, i64 n_subsets, i64 n_classes,
                           i64 n_rows, const i32* __restrict__ labels, int length, int room,
                           i64* hits) {
  const i64 begin = (i64)blockIdx.x * length, end = min(begin + length, n_rows);
  for (i64 subset = blockIdx.y; subset < n_subsets; subset += gridDim.y) {
    const double* own = scores + subset * n_classes * n_rows;
    Tally<i64> tally(hits + subset * n_classes, 1, n_classes, end - begin, room);
    for (i64 top = begin; top < end; top += blockDim.x) {
      const i64 row = min(top + threadIdx.x, end - 1);
      int choice = 0;
      double best = own[row];
      for (int label = 1; label < n_classes; label++) {
        const double score = own[label * n_rows + row];
        if (score > best) best = score, choice = label;
      }
      tally.add(choice, top + threadIdx.x < end && choice == labels[row]);
    }
    tally.finish();
  }
}
