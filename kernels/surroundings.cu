// What lies around each query, read from a tile of distances.
#include "keys.cuh"

// No distance is negative, so their bits sort as they do.
__device__ inline double block_nearest(double distance) {
  return __longlong_as_double((i64)block_least((u64)__double_as_longlong(distance)));
}
__device__ inline double block_farthest(double distance) {
  return __longlong_as_double((i64)~block_least(~(u64)__double_as_longlong(distance)));
}

// A block for each query.
__global__ void __launch_bounds__(BLOCK)
    local_sets(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
               const i64* __restrict__ queries, const i32* __restrict__ labels,
               double* __restrict__ found) {
  for (i64 place = blockIdx.x; place < n_queries; place += gridDim.x) {
    const double* line = distances + place * n_rows;
    const i64 query = queries[place];
    const i32 own = labels[query];
    double nearest = infinity(), farthest = 0;
    u64 key = NO_KEY;
#pragma unroll 4
    for (i64 row = threadIdx.x; row < n_rows; row += BLOCK) {
      const double distance = line[row];
      if (labels[row] != own) {
        key = min(key, key_of(distance, row));
      } else if (row != query) {
        nearest = fmin(nearest, distance);
        farthest = fmax(farthest, distance);
      }
    }
    const i64 enemy = (u32)block_least(key);
    const float bar = (float)line[enemy];
    int size = 0;
#pragma unroll 4
    for (i64 row = threadIdx.x; row < n_rows; row += BLOCK) size += (float)line[row] < bar;
    nearest = block_nearest(nearest);
    farthest = block_farthest(farthest);
    size = block_sum(size);
    if (threadIdx.x == 0) {
      double* out = found + place * 5;
      out[0] = nearest, out[1] = farthest, out[2] = line[enemy], out[3] = enemy, out[4] = size;
    }
  }
}

// A warp for each run of a line.
__global__ void reduce_runs(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
                            const i64* __restrict__ starts, i64 n_runs,
                            double* __restrict__ found) {
  const i64 size = n_queries * n_runs;
  for (i64 task = warp_index(); task < size; task += warp_count()) {
    const double* line = distances + task / n_runs * n_rows;
    const i64 run = task % n_runs, stop = starts[run + 1];
    double total = 0, squares = 0, least = infinity(), greatest = 0;
#pragma unroll 4
    for (i64 row = starts[run] + lane_index(); row < stop; row += WARP) {
      const double distance = line[row];
      total += distance;
      squares += distance * distance;
      least = fmin(least, distance);
      greatest = fmax(greatest, distance);
    }
    total = warp_sum(total);
    squares = warp_sum(squares);
    least = warp_min(least);
    greatest = warp_max(greatest);
    if (lane_index() == 0) {
      found[task] = total, found[size + task] = squares;
      found[2 * size + task] = least, found[3 * size + task] = greatest;
    }
  }
}

// A block for each query. Three fit a multiprocessor with no spills.
__global__ void __launch_bounds__(BLOCK, 3)
    weigh(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
          const i64* __restrict__ queries, const i32* __restrict__ labels, double diameter,
          double alpha, double ring_alpha, double rounding, double* __restrict__ found) {
  for (i64 place = blockIdx.x; place < n_queries; place += gridDim.x) {
    const i64 query = queries[place];
    const i32 own = labels[query];
    double sums[5] = {};
    for (i64 row = threadIdx.x; row < n_rows; row += BLOCK) {
      if (row == query) continue;
      const double d = distances[place * n_rows + row];
      const double w = d < diameter ? exp2(-alpha * d / (diameter - d)) : 0.0;
      const double v = exp2(-ring_alpha * fmax(ceil(d * (1 - rounding)), 1.0));
      const double is_enemy = labels[row] != own;
      sums[0] += w, sums[1] += w * d, sums[2] += w * is_enemy;
      sums[3] += v, sums[4] += v * is_enemy;
    }
#pragma unroll
    for (int k = 0; k < 5; k++) {
      const double total = block_sum(sums[k]);
      if (threadIdx.x == 0) found[place * 5 + k] = total;
    }
  }
}
