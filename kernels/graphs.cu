// Graphs of near rows, held as bits.
#include "keys.cuh"

// A block for each query, which finds the key a byte at a time, from the top. It stops as soon as
// one row alone has the bytes so far.
__global__ void __launch_bounds__(BLOCK)
    kth_key(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
            const i64* __restrict__ queries, i64 k, i64* __restrict__ keys) {
  __shared__ u32 counts[BLOCK];
  for (i64 place = blockIdx.x; place < n_queries; place += gridDim.x) {
    const double* line = distances + place * n_rows;
    const i64 query = queries[place];
    u64 known = 0, prefix = 0;
    i64 rank = k, n_left = n_rows;
    for (int shift = 56; n_left > 1; shift -= 8) {
      counts[threadIdx.x] = 0;
      __syncthreads();
      for (i64 row = threadIdx.x; row < n_rows; row += BLOCK) {
        const u64 key = key_of(line[row], row);
        if (row != query && (key & known) == prefix) atomic_add(counts + (key >> shift & 255), 1u);
      }
      __syncthreads();
      u64 digit = 0;
      while (counts[digit] < rank) rank -= counts[digit++];
      n_left = counts[digit];
      known |= 255ull << shift;
      prefix |= digit << shift;
      __syncthreads();
    }
    for (i64 row = threadIdx.x; row < n_rows; row += BLOCK) {
      const u64 key = key_of(line[row], row);
      if (row != query && (key & known) == prefix) keys[place] = (i64)key;
    }
  }
}

// A warp for each word.
__global__ void mark_edges(const double* __restrict__ distances, i64 n_queries, i64 n_rows,
                           const i64* __restrict__ queries, const i64* __restrict__ limits,
                           u64* __restrict__ edges) {
  const i64 n_words = (n_rows + 63) / 64;
  for (i64 task = warp_index(); task < n_queries * n_words; task += warp_count()) {
    const i64 place = task / n_words, query = queries[place];
    u64 word = 0;
    for (int half = 0; half < 64; half += WARP) {
      const i64 row = task % n_words * 64 + half + lane_index();
      bool joined = false;
      if (row < n_rows && row != query) {
        const double distance = distances[place * n_rows + row];
        joined = (i64)key_of(distance, row) <= limits[query] ||
                 (i64)key_of(distance, query) <= limits[row];
      }
      word |= (u64)__ballot_sync(ALL_LANES, joined) << half;
    }
    if (lane_index() == 0) edges[task] = word;
  }
}

// A warp for each last row. Its lanes share out the words of each middle row.
__global__ void count_triangles(const u64* __restrict__ edges, i64 n_words, i64 start, i64 stop,
                                i64* __restrict__ counts) {
  for (i64 last = start + warp_index(); last < stop; last += warp_count()) {
    const u64* own = edges + last * n_words;
    i64 total = 0;
    for (i64 word = 0; word <= last / 64; word++) {
      u64 rest = own[word] & (word == last / 64 ? (1ull << last % 64) - 1 : ~0ull);
      while (rest) {
        const u64* middle = edges + (word * 64 + __ffsll((i64)rest) - 1) * n_words;
        rest &= rest - 1;
        for (i64 other = lane_index(); other <= word; other += WARP)
          total += __popcll((other == word ? rest : own[other]) & middle[other]);
      }
    }
    total = warp_sum(total);
    if (lane_index() == 0) counts[last - start] = total;
  }
}

// A warp for each row, and a lane for two bits of each word.
__global__ void sum_neighbours(const u64* __restrict__ edges, i64 n_rows, i64 n_words,
                               const double* __restrict__ values, double* __restrict__ sums) {
  const int lane = lane_index();
  for (i64 row = warp_index(); row < n_rows; row += warp_count()) {
    double total = 0;
#pragma unroll 4
    for (i64 word = 0; word < n_words; word++) {
      const u64 bits = edges[row * n_words + word] >> lane;
      if (bits & 1) total += values[word * 64 + lane];
      if (bits >> WARP & 1) total += values[word * 64 + WARP + lane];
    }
    total = warp_sum(total);
    if (lane == 0) sums[row] = total;
  }
}
