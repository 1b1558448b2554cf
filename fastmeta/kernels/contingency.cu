// Sums over the contingency tables of many columns against one grouping of the rows.
//
// A block counts one run of one column at a time. It then goes over the run again and swaps each
// counter for 0: exactly one thread gets the count, and the counters are clear for the next run.
#include "common.cuh"

// Two cleared counters for each code, private to the block.
__device__ inline u32* block_counters(i64 n_codes, bool in_shared, u32* scratch) {
  const i64 block = (i64)blockIdx.y * gridDim.x + blockIdx.x;
  u32* counters = in_shared ? dynamic_shared<u32>() : scratch + block * 2 * n_codes;
  for (i64 k = threadIdx.x; k < 2 * n_codes; k += blockDim.x) counters[k] = 0;
  __syncthreads();
  return counters;
}

template <typename Code>
__device__ inline void count_run(const Code* line, const i32* rows, i64 first, i64 stop,
                                 u32* counts) {
  for (i64 place = first + threadIdx.x; place < stop; place += blockDim.x)
    atomicAdd(counts + line[rows[place]], 1u);
  __syncthreads();
}

__device__ inline void add_to_sum(i64 total, i64* sum) {
  total = warp_sum(total);
  if (lane_index() == 0) atomic_add(sum, total);
}

template <typename Code>
__global__ void sum_terms(const Code* __restrict__ codes, i64 n_columns, i64 n_rows, i64 n_codes,
                          const i32* __restrict__ rows, const i64* __restrict__ starts,
                          const i64* __restrict__ terms, i64 n_runs, bool in_shared, u32* scratch,
                          i64* sums) {
  u32* counts = block_counters(n_codes, in_shared, scratch);
  for (i64 column = blockIdx.x; column < n_columns; column += gridDim.x) {
    const Code* line = codes + column * n_rows;
    i64 total = 0;
    for (i64 run = blockIdx.y; run < n_runs; run += gridDim.y) {
      count_run(line, rows, starts[run], starts[run + 1], counts);
      for (i64 place = starts[run] + threadIdx.x; place < starts[run + 1]; place += blockDim.x)
        total += terms[atomicExch(counts + line[rows[place]], 0u)];
      __syncthreads();
    }
    add_to_sum(total, sums + column);
  }
}

template <typename Code>
__global__ void sum_majorities(const Code* __restrict__ codes, i64 n_columns, i64 n_rows,
                               i64 n_codes, const i32* __restrict__ rows,
                               const i64* __restrict__ starts, const i64* __restrict__ groups,
                               i64 n_groups, bool in_shared, u32* scratch, i64* sums) {
  u32* counts = block_counters(n_codes, in_shared, scratch);
  u32* greatest = counts + n_codes;
  for (i64 column = blockIdx.x; column < n_columns; column += gridDim.x) {
    const Code* line = codes + column * n_rows;
    i64 total = 0;
    for (i64 group = blockIdx.y; group < n_groups; group += gridDim.y) {
      for (i64 run = groups[group]; run < groups[group + 1]; run++) {
        count_run(line, rows, starts[run], starts[run + 1], counts);
        for (i64 place = starts[run] + threadIdx.x; place < starts[run + 1]; place += blockDim.x) {
          const Code code = line[rows[place]];
          const u32 count = atomicExch(counts + code, 0u);
          if (count) atomicMax(greatest + code, count);
        }
        __syncthreads();
      }
      // The barrier of the next count comes before `greatest` is raised again.
      const i64 stop = starts[groups[group + 1]];
      for (i64 place = starts[groups[group]] + threadIdx.x; place < stop; place += blockDim.x)
        total += atomicExch(greatest + line[rows[place]], 0u);
    }
    add_to_sum(total, sums + column);
  }
}
