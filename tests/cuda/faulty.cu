// Kernels with one fault each, which the harness must catch, and some without.

template <bool BARRIER>
__global__ void reverse(const int* in, int* out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = in[threadIdx.x];
  if (BARRIER) __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

template <bool BARRIER>
__global__ void swap_with_neighbour(int* values) {
  int other = values[threadIdx.x ^ 1];
  if (BARRIER) __syncwarp();
  values[threadIdx.x] = other;
}

template <bool ATOMIC>
__global__ void count(int* total) {
  if (ATOMIC) atomicAdd(total, 1);
  else *total += 1;
}

__global__ void take_tickets(int* next, int* tickets) {
  tickets[thread_index()] = atomicAdd(next, 1);
}

template <typename T>
__global__ void copy(const T* in, i64 from, T* out, int to) {
  out[to] = in[from];
}

__global__ void read_static_shared(int index, int* out) {
  __shared__ int values[4];
  out[blockIdx.x] = values[index];
  values[index] = 0;
}

__global__ void write_dynamic_shared(int index) { dynamic_shared<int>()[index] = 0; }

__global__ void split_barrier(int limit) {
  if (threadIdx.x < limit) __syncthreads();
}

__global__ void split_shuffle(int limit, int* out) {
  if (threadIdx.x < limit) out[threadIdx.x] = __shfl_xor_sync(ALL_LANES, limit, 1);
}

__global__ void shift(int by, int* out) { *out = 1 << by; }

__global__ void warp_operations(int* out) {
  int lane = lane_index(), *own = out + 6 * threadIdx.x;
  own[0] = __shfl_sync(ALL_LANES, lane, 3, 8);
  own[1] = __shfl_down_sync(ALL_LANES, lane, 2);
  own[2] = __shfl_up_sync(ALL_LANES, lane, 2, 16);
  own[3] = __ballot_sync(ALL_LANES, lane < 5);
  own[4] = __match_any_sync(ALL_LANES, lane / 4) >> lane / 4 * 4;
  own[5] = block_sum(lane);
}
