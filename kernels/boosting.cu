// Boosted trees, grown a level at a time for all tasks together. See protocol/boosting.py.
// Products go through __fmul_rn, which is never fused: the CPU must get the same bits.
#include "common.cuh"

constexpr int MAX_BINS = 64, MAX_SPLITS = 64, N_NODES = 2 * MAX_SPLITS;
constexpr int BIN_BITS = MAX_BINS - 1;
constexpr int SQUARINGS = 10;
constexpr float MIN_EXPONENT = -30, MAX_RESIDUAL = 4;

__device__ inline float exp_by_squaring(float x) {
  float power = __fmul_rn(x > MIN_EXPONENT ? x : MIN_EXPONENT, 1.0f / (1 << SQUARINGS)) + 1;
#pragma unroll
  for (int step = 0; step < SQUARINGS; step++) power = __fmul_rn(power, power);
  return power;
}

__device__ inline i32 weighted(float value, float weight) { return rintf(__fmul_rn(value, weight)); }

__device__ inline bool is_sampled(const i64* runs, i64 n_runs, i64 row) {
  for (i64 run = 0; run < n_runs; run++)
    if (runs[2 * run] <= row && row < runs[2 * run + 1]) return true;
  return false;
}

// A thread for each row (x) of each task (y). It also puts every row back at the root.
// `pairs` is (tasks, outputs, rows, 2), and `cells` (tasks, rows, width) if there are several outputs.
__global__ void set_gradients(const float* __restrict__ scores, i64 n_tasks, i64 n_outputs,
                              i64 n_rows, const float* __restrict__ target,
                              const float* __restrict__ weights, const i64* __restrict__ runs,
                              i64 n_runs, const i32* __restrict__ fields, bool is_regression,
                              int width, u8* nodes, i32* pairs, i32* cells) {
  for (i64 task = blockIdx.y; task < n_tasks; task += gridDim.y)
    for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
      nodes[task * n_rows + row] = 1;
      if (!is_sampled(runs, n_runs, row)) continue;
      const float* score = scores + task * n_outputs * n_rows + row;
      i32* pair = pairs + 2 * (task * n_outputs * n_rows + row);
      const float truth = target[row], weight = weights[row];
      if (is_regression) {
        pair[1] = weighted(fmaxf(fminf(truth - *score, MAX_RESIDUAL), -MAX_RESIDUAL), weight);
        pair[0] = weighted(1, weight);
      } else if (n_outputs == 1) {
        const float odds = exp_by_squaring(-fabsf(*score)), chance = odds / (odds + 1);
        const float missed = (*score > 0) == (truth > 0) ? chance : 1 - chance;
        pair[1] = weighted(truth > 0 ? missed : -missed, weight);
        pair[0] = weighted(__fmul_rn(1 - chance, chance), weight);
      } else {
        i32* cell = cells + (task * n_rows + row) * width;
        for (int field = 0; field < width; field++) cell[field] = 0;
        float top = *score, total = 0;
        for (i64 k = 1; k < n_outputs; k++) top = fmaxf(top, score[k * n_rows]);
        for (i64 k = 0; k < n_outputs; k++)
          total = __fadd_rn(total, exp_by_squaring(score[k * n_rows] - top));
        for (i64 k = 0; k < n_outputs; k++) {
          const float chance = exp_by_squaring(score[k * n_rows] - top) / total;
          const i32 gradient = weighted(truth == k ? 1 - chance : -chance, weight);
          const i32 hessian = weighted(__fmul_rn(1 - chance, chance), weight);
          pair[2 * k * n_rows] = hessian;
          pair[2 * k * n_rows + 1] = gradient;
          cell[1 + fields[2 * k]] += fields[2 * k + 1] * gradient;
          cell[0] += hessian;
        }
      }
    }
}

// A split as one number, so that the best is the greatest and 0 is none. From the top: the bits of
// the gain, and then, each reversed, the column's place in the schedule, the side of the missing,
// and the bin.
struct Split {
  u64 key;
  static constexpr u64 PLACES = 0x7fffffff;

  __device__ static u64 of(float gain, i64 place, bool missing_right, int bin) {
    const u64 top = (u32)__float_as_int(gain) >> 6;
    return top ? top << 38 | (PLACES - place) << 7 | !missing_right << 6 | (BIN_BITS - bin) : 0;
  }
  __device__ float gain() const { return __int_as_float((i32)(key >> 38) << 6); }
  __device__ i64 place() const { return PLACES - (key >> 7 & PLACES); }
  __device__ bool sends_right(int code) const {
    return code ? code > BIN_BITS - (int)(key & BIN_BITS) : !(key >> 6 & 1);
  }
};

// `cumulative` is a node's (bins, WIDTH) running sums. 0 if a side would be too light.
template <int WIDTH>
__device__ inline float gain_of(const i32* cumulative, int n_bins, int bin, bool missing_right,
                                float l2, i32 min_hessian) {
  const i32* total = cumulative + (n_bins - 1) * WIDTH;
  auto left = [&](int field) {
    return cumulative[bin * WIDTH + field] - (missing_right ? cumulative[field] : 0);
  };
  const i32 left_hessian = left(0), right_hessian = total[0] - left_hessian;
  if (left_hessian < min_hessian || right_hessian < min_hessian) return 0;
  const float a = left_hessian + l2, b = right_hessian + l2;
  const float whole = total[0] + __fmul_rn(2, l2), inverse = 1 / whole;
  float squares = 0;
#pragma unroll
  for (int field = 1; field < WIDTH; field++) {
    const float excess = left(field) - __fmul_rn(a, __fmul_rn(total[field], inverse));
    squares = __fadd_rn(squares, __fmul_rn(excess, excess));
  }
  return __fmul_rn(squares / __fmul_rn(a, b), whole);
}

constexpr int NODES_AT_ONCE = 16;  // Their histograms take at most 32 KB of shared memory.

// A block for each of a level's columns (x) in each task (y). `best` is (tasks, MAX_SPLITS).
template <int WIDTH>
__global__ void __launch_bounds__(WIDEST_BLOCK)
    find_splits(const u8* __restrict__ codes, const i32* __restrict__ bins_of, i64 n_rows,
                const i32* __restrict__ columns, i64 n_tasks, int depth, i64 n_places, int level,
                const i64* __restrict__ runs, i64 n_runs, const u8* __restrict__ nodes,
                const i32* __restrict__ cells, float l2, i32 min_hessian, u64* best) {
  __shared__ i32 histograms[NODES_AT_ONCE * MAX_BINS * WIDTH];
  const int n_nodes = min(1 << level, NODES_AT_ONCE);
  for (i64 task = blockIdx.y; task < n_tasks; task += gridDim.y)
    for (i64 place = blockIdx.x; place < n_places; place += gridDim.x) {
      const i32 column = columns[(task * depth + level) * n_places + place];
      if (column < 0) break;
      const int n_bins = bins_of[column], size = n_bins * WIDTH;
      for (int first = 1 << level; first < 2 << level; first += n_nodes) {
        for (int k = threadIdx.x; k < n_nodes * size; k += blockDim.x) histograms[k] = 0;
        __syncthreads();
        for (i64 run = 0; run < n_runs; run++)
          for (i64 row = runs[2 * run] + threadIdx.x; row < runs[2 * run + 1]; row += blockDim.x) {
            const int node = nodes[task * n_rows + row] - first;
            if (node < 0 || node >= n_nodes) continue;
            i32* sums = histograms + node * size + codes[column * n_rows + row] * WIDTH;
#pragma unroll
            for (int field = 0; field < WIDTH; field++)
              atomicAdd(sums + field, cells[(task * n_rows + row) * WIDTH + field]);
          }
        __syncthreads();
        for (int k = threadIdx.x; k < n_nodes * WIDTH; k += blockDim.x) {
          i32* line = histograms + k / WIDTH * size + k % WIDTH;
          for (int offset = WIDTH; offset < size; offset += WIDTH) line[offset] += line[offset - WIDTH];
        }
        __syncthreads();
        for (int node = threadIdx.x / WARP; node < n_nodes; node += blockDim.x / WARP) {
          const i32* cumulative = histograms + node * size;
          const int n_sides = cumulative[0] ? 2 : 1;
          u64 key = 0;
          for (int k = lane_index(); k < n_sides * n_bins; k += WARP) {
            const bool missing_right = k >= n_bins;
            const int bin = missing_right ? k - n_bins : k;
            const float gain = gain_of<WIDTH>(cumulative, n_bins, bin, missing_right, l2, min_hessian);
            key = max(key, Split::of(gain, place, missing_right, bin));
          }
          for (int gap = WARP / 2; gap; gap /= 2) key = max(key, __shfl_xor_sync(ALL_LANES, key, gap));
          if (lane_index() == 0 && key) atomicMax(best + task * MAX_SPLITS + first + node, key);
        }
        __syncthreads();
      }
    }
}

// A thread for each row (x) of each task (y). It also writes out the level's splits.
__global__ void route(const u8* __restrict__ codes, i64 n_rows, const i32* __restrict__ columns,
                      i64 n_tasks, int depth, i64 n_places, int level, const u64* __restrict__ best,
                      u8* nodes, i32* split_columns, float* gains) {
  for (i64 task = blockIdx.y; task < n_tasks; task += gridDim.y) {
    const i32* tried = columns + (task * depth + level) * n_places;
    for (i64 node = (1 << level) + thread_index(); node < 2 << level; node += thread_count()) {
      const Split split{best[task * MAX_SPLITS + node]};
      if (!split.key) continue;
      split_columns[task * MAX_SPLITS + node] = tried[split.place()];
      gains[task * MAX_SPLITS + node] = split.gain();
    }
    for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
      const int node = nodes[task * n_rows + row];
      const Split split{node >= 1 << level ? best[task * MAX_SPLITS + node] : 0};
      if (!split.key) continue;
      nodes[task * n_rows + row] = 2 * node + split.sends_right(codes[tried[split.place()] * n_rows + row]);
    }
  }
}

// A block for each slice of the rows of each output (x) of each task (y). Every slice adds up the
// leaves for itself, which spares a launch: a tree learns from few of a long table's rows.
__global__ void __launch_bounds__(WIDEST_BLOCK)
    add_leaves(const u8* __restrict__ nodes, const i32* __restrict__ pairs, i64 n_tasks,
               i64 n_outputs, i64 n_rows, const i64* __restrict__ runs, i64 n_runs, float l2,
               float rate, i64 n_slices, float* scores) {
  __shared__ i32 sums[2 * N_NODES];
  __shared__ float values[N_NODES];
  for (i64 task = blockIdx.y; task < n_tasks; task += gridDim.y)
    for (i64 item = blockIdx.x; item < n_outputs * n_slices; item += gridDim.x) {
      const i64 output = item / n_slices, slice = item % n_slices;
      const u8* leaves = nodes + task * n_rows;
      const i64 first = (task * n_outputs + output) * n_rows;
      for (int k = threadIdx.x; k < 2 * N_NODES; k += blockDim.x) sums[k] = 0;
      __syncthreads();
      for (i64 run = 0; run < n_runs; run++)
        for (i64 row = runs[2 * run] + threadIdx.x; row < runs[2 * run + 1]; row += blockDim.x) {
          atomicAdd(sums + 2 * leaves[row], pairs[2 * (first + row)]);
          atomicAdd(sums + 2 * leaves[row] + 1, pairs[2 * (first + row) + 1]);
        }
      __syncthreads();
      for (int leaf = threadIdx.x; leaf < N_NODES; leaf += blockDim.x)
        values[leaf] = __fmul_rn(sums[2 * leaf + 1] / (sums[2 * leaf] + l2), rate);
      __syncthreads();
      for (i64 row = slice * blockDim.x + threadIdx.x; row < n_rows; row += n_slices * blockDim.x)
        scores[first + row] += values[leaves[row]];
    }
}
