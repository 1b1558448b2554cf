// The histogram and the sieve. protocol/quantiles.py defines grids, cuts and lookups.
#include "runs.cuh"
#include "tally.cuh"

struct Grid {
  double center, softness;
  int origin, low;
  u32 gain, n_buckets;

  __device__ Grid(const double* grids, i64 column, int n_buckets)
      : center(grids[4 * column]),
        softness(grids[4 * column + 1]),
        origin(__double2hiint(softness)),
        low((int)grids[4 * column + 2]),
        gain((u32)grids[4 * column + 3]),
        n_buckets(n_buckets) {}

  // A missing value gets the bucket after the last.
  __device__ int bucket(double value) const {
    if (!is_present(value)) return n_buckets;
    int step = __double2hiint(fabs(value - center) + softness) - origin;
    if (value < center) step = -step;
    u32 above = step > low ? (u32)step - (u32)low : 0;
    return min((u32)((u64)above * gain >> 32), n_buckets - 1);
  }
};

// The double next to a finite one, upwards (1) or downwards (-1).
__device__ inline double neighbour(double value, int direction) {
  if (value == 0) return direction * __longlong_as_double(1);
  return __longlong_as_double(__double_as_longlong(value) + (value > 0 ? direction : -direction));
}

// A thread for each sorted line.
__global__ void find_edges(const double* __restrict__ ascending, i64 n_lines, i64 length,
                           const i64* __restrict__ n_present, i64 bins, double* __restrict__ edges,
                           double* __restrict__ middle) {
  for (i64 i = thread_index(); i < n_lines; i += thread_count()) {
    const double* line = ascending + i * length;
    double* own = edges + i * (bins - 1);
    i64 n = n_present[i], last = n ? n - 1 : 0, row = 0;
    middle[2 * i] = line[last / 2], middle[2 * i + 1] = line[n / 2];
    for (i64 k = 0; k < bins; k++) {
      double value = n ? line[min(row, last)] : infinity();
      if (k < bins - 1) own[k] = value;
      if (row < n) row += count_below(line + row, n - row, neighbour(value, 1));
    }
    for (i64 k = 0; row < n && k < bins - 1; k++) {
      double end = line[(k + 1) * last / bins], following = line[(k + 2) * last / bins];
      own[k] = end == following ? neighbour(end, -1) : end;
    }
  }
}

// A block for each `length` rows (x) of each column (y).
template <typename T>
__global__ void __launch_bounds__(WIDEST_BLOCK)
    count_buckets(const T* __restrict__ tile, i64 n_columns, i64 n_rows, int length,
                  const double* __restrict__ grids, int n_buckets, int room, u32* counts) {
  u32 begin = blockIdx.x * length, end = min((i64)begin + length, n_rows);
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    Grid grid(grids, column, n_buckets);
    Tally<u32> tally(counts + column * (n_buckets + 1), 1, n_buckets + 1, end - begin, room);
    for (u32 first = begin; first < end; first += BATCH<T> * blockDim.x) {
      T batch[BATCH<T>];
      load_batch(batch, tile + column * n_rows, first, end);
#pragma unroll
      for (int k = 0; k < BATCH<T>; k++)
        tally.add(grid.bucket(widen(batch[k])), batch_row(first, k) < end);
    }
    tally.finish();
  }
}

__global__ void fill_lookup(const double* __restrict__ grids, const double* __restrict__ cuts,
                            const bool* __restrict__ keep, i64 n_columns, int n_cells,
                            int n_buckets, i32* __restrict__ lookup) {
  for (i64 i = thread_index(); i < n_columns * (n_buckets + 1); i += thread_count()) {
    i64 column = i / (n_buckets + 1);
    int bucket = i % (n_buckets + 1);
    Grid grid(grids, column, n_buckets);
    const double* own_cuts = cuts + column * n_cells;
    int first = 0, last = n_cells - 1;  // The last cut is infinite, and so in no lower bucket.
    while (first < last) {
      int middle = (first + last) / 2;
      if (grid.bucket(own_cuts[middle]) < bucket) first = middle + 1;
      else last = middle;
    }
    bool needs_look = grid.bucket(own_cuts[first]) == bucket || keep[column * n_cells + first];
    lookup[i] = bucket == n_buckets ? n_cells : needs_look ? ~first : first;
  }
}

// The cell of a value whose bucket does not settle it.
__device__ inline int look_closer(double value, const i32* entry, const double* cuts) {
  int first = ~entry[0], beyond = entry[1] < 0 ? ~entry[1] : entry[1];
  return first + count_below(cuts + first, beyond - first, value);
}

// Where a thread's `count` values go in the catch. One atomic serves the whole block: one for each
// warp would make the catch's size the bottleneck of the pass.
__device__ inline i64 reserve(int count, i64* size) {
  __shared__ u32 block_count;
  __shared__ i64 block_start;
  if (threadIdx.x == 0) block_count = 0;
  if (!__syncthreads_or(count)) return 0;
  u32 offset = count ? atomicAdd(&block_count, (u32)count) : 0;
  __syncthreads();
  if (threadIdx.x == 0) block_start = atomic_add(size, (i64)block_count);
  __syncthreads();
  return block_start + offset;
}

// A block for each piece (x) of each column (y). Dynamic shared memory holds `room` counts, and
// then, if `stages_lookup`, the column's lookup: its random reads are slow in the L1 cache.
template <typename T>
__global__ void __launch_bounds__(WIDEST_BLOCK)
    sieve(const T* __restrict__ tile, i64 n_columns, i64 n_rows, const i64* __restrict__ starts,
          i64 n_classes, int length, const double* __restrict__ grids,
          const i32* __restrict__ lookups, int n_buckets, const double* __restrict__ cuts,
          const bool* __restrict__ keep, int n_cells, int room, bool stages_lookup, i64* counts,
          i64 base, double* __restrict__ caught, i64* __restrict__ slots, i64 capacity, i64* size) {
  Piece piece = find_piece(starts, n_classes, blockIdx.x, length);
  int n_values = piece.end - piece.begin;
  if (n_values == 0) return;
  for (i64 column = blockIdx.y; column < n_columns; column += gridDim.y) {
    Grid grid(grids, column, n_buckets);
    const i32* lookup = lookups + column * (n_buckets + 1);
    if (stages_lookup && n_values > n_buckets) {
      i32* staged = dynamic_shared<i32>() + room;
      for (int i = threadIdx.x; i <= n_buckets; i += blockDim.x) staged[i] = lookup[i];
      __syncthreads();
      lookup = staged;
    }
    i64 first_slot = (column * n_classes + piece.label) * (n_cells + 1);
    Tally<i64> tally(counts + first_slot, 1, n_cells + 1, n_values, room);
    for (u32 first = piece.begin; first < piece.end; first += BATCH<T> * blockDim.x) {
      T batch[BATCH<T>];
      int cells[BATCH<T>];
      u32 kept = 0;
      load_batch(batch, tile + column * n_rows, first, piece.end);
#pragma unroll
      for (int k = 0; k < BATCH<T>; k++) {
        bool is_row = batch_row(first, k) < piece.end;
        const i32* entry = lookup + grid.bucket(widen(batch[k]));
        cells[k] = *entry;
        if (is_row && cells[k] < 0) {
          cells[k] = look_closer(widen(batch[k]), entry, cuts + column * n_cells);
          kept |= (u32)keep[column * n_cells + cells[k]] << k;
        }
        tally.add(cells[k], is_row);
      }
      i64 place = reserve(__popc(kept), size);
#pragma unroll
      for (int k = 0; k < BATCH<T>; k++)
        if (kept >> k & 1 && place < capacity) {
          caught[place] = widen(batch[k]);
          slots[place++] = base + first_slot + cells[k];
        }
    }
    tally.finish();
  }
}

// Each cell is filled from its end, which `cursors` holds at first.
__global__ void group_by_cell(const double* __restrict__ values, const i64* __restrict__ slots,
                              i64 size, i64 n_classes, i64 n_cells, i64* cursors,
                              double* __restrict__ grouped) {
  for (i64 i = thread_index(); i < size; i += thread_count()) {
    i64 run = slots[i] / (n_cells + 1), cell = slots[i] - run * (n_cells + 1);
    grouped[atomic_add(cursors + run / n_classes * n_cells + cell, -1LL) - 1] = values[i];
  }
}

// A double's bits as an unsigned integer that sorts as the double does.
constexpr u64 SIGN = 1ULL << 63;
__device__ inline u64 sort_key(double value) {
  u64 bits = __double_as_longlong(value);
  return bits & SIGN ? ~bits : bits | SIGN;
}

// Radix selection, a byte at a time. A block for each task, which holds the start and the end of a
// cell, and the wanted place within them.
__global__ void select_in_cells(const double* __restrict__ grouped, const i64* __restrict__ tasks,
                                i64 n_tasks, double* __restrict__ chosen) {
  __shared__ u32 counts[256];
  for (i64 task = blockIdx.x; task < n_tasks; task += gridDim.x) {
    i64 begin = tasks[3 * task], end = tasks[3 * task + 1], rank = tasks[3 * task + 2] - begin;
    u64 known = 0, known_bits = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
      for (int byte = threadIdx.x; byte < 256; byte += blockDim.x) counts[byte] = 0;
      __syncthreads();
      for (i64 i = begin + threadIdx.x; i < end; i += blockDim.x) {
        u64 key = sort_key(grouped[i]);
        if ((key & known_bits) == known) atomicAdd(counts + (key >> shift & 255), 1u);
      }
      __syncthreads();
      u64 byte = 0;
      while (rank >= counts[byte]) rank -= counts[byte++];
      known |= byte << shift, known_bits |= 255ULL << shift;
      __syncthreads();
    }
    if (threadIdx.x == 0) chosen[task] = __longlong_as_double(known & SIGN ? known ^ SIGN : ~known);
  }
}

__global__ void count_caught(const double* __restrict__ values, const i64* __restrict__ slots,
                             i64 size, const double* __restrict__ edges, i64 n_edges,
                             const i32* __restrict__ cell_bins, i64 n_slots, i64 n_classes,
                             i64 n_bins, i64* tables) {
  for (i64 i = thread_index(); i < size; i += thread_count()) {
    i64 run = slots[i] / n_slots, column = run / n_classes;
    i64 bin = cell_bins[column * n_slots + (slots[i] - run * n_slots)];
    while (bin < n_edges && edges[column * n_edges + bin] < values[i]) bin++;
    atomic_add(tables + run * n_bins + bin, 1);
  }
}
