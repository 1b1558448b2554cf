// Sums over the contingency tables of many columns against one grouping of the rows.
//
// A block counts one run of one column at a time, and then takes the counts out again. The grid's x
// shares out the runs, so that the blocks that pick from the same column run together.
#include "common.cuh"

// Two cleared counters for each code, private to the block.
template <typename Count>
__device__ inline Count* block_counters(i64 n_codes, bool in_shared, Count* scratch) {
  const i64 block = (i64)blockIdx.y * gridDim.x + blockIdx.x;
  Count* counters = in_shared ? dynamic_shared<Count>() : scratch + block * 2 * n_codes;
  for (i64 k = threadIdx.x; k < 2 * n_codes; k += blockDim.x) counters[k] = 0;
  __syncthreads();
  return counters;
}

__device__ inline void add_to_counter(u32* counter, u32 amount) { atomicAdd(counter, amount); }

// Shared memory has no atomic addition of 64 bits, and its stand-in retries under contention. So the
// halves are added apart, and the thread that wraps the lower one round carries.
__device__ inline void add_to_counter(u64* counter, u64 amount) {
  u32* halves = reinterpret_cast<u32*>(counter);
  const u32 low = amount, before = atomicAdd(halves, low);
  if (const u32 high = (amount >> 32) + (before + low < before)) atomicAdd(halves + 1, high);
}

// The codes of one column at some of the listed rows. Every thread of the block must call.
template <typename Code>
struct Run {
  const Code* line;
  const i32* rows;
  i64 first, stop;

  // In counters of 64 bits, a row counts as its weight.
  template <typename Count>
  __device__ void count(Count* counts, const i64* weights = nullptr) const {
    constexpr int AT_ONCE = 4;  // Each code takes two dependent reads, which must overlap others.
    for (i64 place = first + threadIdx.x; place < stop; place += AT_ONCE * blockDim.x) {
      Code codes[AT_ONCE];
      Count amounts[AT_ONCE];
#pragma unroll
      for (int k = 0; k < AT_ONCE; k++) {
        const i32 row = rows[min(place + k * blockDim.x, stop - 1)];
        codes[k] = line[row];
        amounts[k] = sizeof(Count) == sizeof(i64) ? weights[row] : 1;
      }
#pragma unroll
      for (int k = 0; k < AT_ONCE; k++)
        if (place + k * blockDim.x < stop) add_to_counter(counts + codes[k], amounts[k]);
    }
    __syncthreads();
  }

  // Swaps each counter for 0, by way of the codes or of the rows, whichever are fewer. Exactly one
  // thread gets each count.
  template <typename Count, typename Use>
  __device__ void take(Count* counts, i64 n_codes, Use use) const {
    const bool by_rows = stop - first < n_codes;
    for (i64 k = threadIdx.x; k < min(stop - first, n_codes); k += blockDim.x) {
      const i64 code = by_rows ? line[rows[first + k]] : k;
      if (const Count count = atomicExch(counts + code, (Count)0)) use(code, count);
    }
    __syncthreads();
  }
};

__device__ inline void add_to_sum(i64 total, i64* sum) {
  total = warp_sum(total);
  if (lane_index() == 0 && total) atomic_add(sum, total);
}

template <typename Code>
__global__ void __launch_bounds__(WIDEST_BLOCK)
    sum_terms(const Code* __restrict__ codes, i64 n_columns, i64 n_rows, i64 n_codes,
              const i32* __restrict__ rows, const i64* __restrict__ starts,
              const i64* __restrict__ terms, i64 n_runs, bool in_shared, u32* scratch, i64* sums) {
  u32* counts = block_counters(n_codes, in_shared, scratch);
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    i64 total = 0;
    for (i64 index = blockIdx.x; index < n_runs; index += gridDim.x) {
      const Run<Code> run{codes + column * n_rows, rows, starts[index], starts[index + 1]};
      run.count(counts);
      run.take(counts, n_codes, [&](i64, u32 count) { total += terms[count]; });
    }
    add_to_sum(total, sums + column);
  }
}

template <typename Code>
__global__ void __launch_bounds__(WIDEST_BLOCK)
    sum_weighted_terms(const Code* __restrict__ codes, i64 n_columns, i64 n_rows, i64 n_codes,
                       const i32* __restrict__ rows, const i64* __restrict__ starts,
                       const i64* __restrict__ weights, double scale, i64 n_runs, bool in_shared,
                       u64* scratch, i64* sums) {
  u64* counts = block_counters(n_codes, in_shared, scratch);
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    i64 total = 0;
    for (i64 index = blockIdx.x; index < n_runs; index += gridDim.x) {
      const Run<Code> run{codes + column * n_rows, rows, starts[index], starts[index + 1]};
      run.count(counts, weights);
      run.take(counts, n_codes,
               [&](i64, double count) { total += (i64)rint(count * log2(count) * scale); });
    }
    add_to_sum(total, sums + column);
  }
}

template <typename Code, typename Count>
__global__ void __launch_bounds__(WIDEST_BLOCK, 1)
    sum_majorities(const Code* __restrict__ codes, i64 n_columns, i64 n_rows, i64 n_codes,
                   const i32* __restrict__ rows, const i64* __restrict__ starts,
                   const i64* __restrict__ groups, const i64* __restrict__ weights, i64 n_groups,
                   bool in_shared, Count* scratch, i64* sums) {
  Count* counts = block_counters(n_codes, in_shared, scratch);
  Count* greatest = counts + n_codes;
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    const Code* line = codes + column * n_rows;
    i64 total = 0;
    for (i64 group = blockIdx.x; group < n_groups; group += gridDim.x) {
      for (i64 index = groups[group]; index < groups[group + 1]; index++) {
        const Run<Code> run{line, rows, starts[index], starts[index + 1]};
        run.count(counts, weights);
        run.take(counts, n_codes, [&](i64 code, Count count) { atomicMax(greatest + code, count); });
      }
      const Run<Code> whole{line, rows, starts[groups[group]], starts[groups[group + 1]]};
      whole.take(greatest, n_codes, [&](i64, Count count) { total += count; });
    }
    add_to_sum(total, sums + column);
  }
}
