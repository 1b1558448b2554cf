// Runs a grid on one CPU thread: one block at a time, one fibre for each CUDA thread.
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "emulator.h"

namespace emulator {

Position position;

namespace {

constexpr int WARP = 32, MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10;

enum State { RUNNABLE, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE, FAILED };

struct Fibre {
  void* context[5];
  char* stack;
  State state;
  int line;
  dim3 thread;
  unsigned long long offered;
};

struct Warp {
  unsigned long long values[WARP];
  unsigned barriers;
};

Fibre fibres[MAX_THREADS];
Warp warps[MAX_THREADS / WARP];
void* scheduler[5];
int current, votes;
unsigned blocks_run, block_barriers;
bool exchange_orders;
void (*kernel)(void**);
void** kernel_arguments;
char message[400];
size_t failed_at;

// The builtin jumps save three registers; swapcontext would make a system call for each switch.
__attribute__((noipa, noreturn)) void resume(void** context) { __builtin_longjmp(context, 1); }

__attribute__((noipa)) void switch_to(void** from, void** to) {
  if (!__builtin_setjmp(from)) resume(to);
}

void pause(State state, int line) {
  fibres[current].state = state;
  fibres[current].line = line;
  switch_to(fibres[current].context, scheduler);
}

void fibre_main() {
  for (;;) {
    pause(DONE, 0);
    kernel(kernel_arguments);
  }
}

__attribute__((noipa)) void create_fibre(int index) {
  Fibre& fibre = fibres[current = index];
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  fibre.stack = (char*)mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = fibre.stack;
  start.uc_stack.ss_size = STACK_BYTES - index % 64 * 320;  // Staggered, to share the CPU's cache.
  makecontext(&start, fibre_main, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&start);
}

// Runs a warp as far ahead of the others as it may go.
const char* run_warp(int first, int lanes, bool reverse) {
  Warp& warp = warps[first / WARP];
  for (;;) {
    int waiting = 0;
    for (int turn = 0; turn < lanes; turn++) {
      position.lane = reverse ? lanes - 1 - turn : turn;
      Fibre& fibre = fibres[current = first + position.lane];
      position.thread = fibre.thread;
      if (fibre.state == RUNNABLE) switch_to(scheduler, fibre.context);
      if (fibre.state == FAILED) return message;
      waiting += fibre.state == AT_WARP_BARRIER;
    }
    if (!waiting) return nullptr;
    if (waiting != WARP) return "a warp operation is not reached by all 32 lanes";
    for (int lane = 0; lane < WARP; lane++) {
      Fibre& fibre = fibres[first + lane];
      if (fibre.line != fibres[first].line) return "lanes wait at different warp operations";
      warp.values[lane] = fibre.offered;
      fibre.state = RUNNABLE;
    }
    warp.barriers += exchange_orders;
  }
}

const char* run_block(int n_threads, bool reverse) {
  int n_warps = (n_threads + WARP - 1) / WARP;
  blocks_run++;
  begin_block();
  do {
    for (int i = 0; i < n_threads; i++) fibres[i].state = RUNNABLE;
    for (int turn = 0; turn < n_warps; turn++) {
      int first = WARP * (reverse ? n_warps - 1 - turn : turn);
      int lanes = n_threads - first < WARP ? n_threads - first : WARP;
      if (const char* error = run_warp(first, lanes, reverse)) return error;
    }
    votes = 0;
    for (int i = 0; i < n_threads; i++) {
      if (fibres[i].state != fibres[0].state || fibres[i].line != fibres[0].line)
        return "a __syncthreads is not reached by all threads of the block";
      votes += fibres[i].offered != 0;
    }
    block_barriers++;
  } while (fibres[0].state != DONE);
  return nullptr;
}

dim3 unravel(size_t index, dim3 size) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y),
          unsigned(index / size.x / size.y)};
}

}  // namespace

int sync_block(bool vote, int line) {
  fibres[current].offered = vote;
  pause(AT_BLOCK_BARRIER, line);
  return votes;
}

const unsigned long long* exchange(unsigned mask, unsigned long long value, bool orders, int line) {
  if (mask != ~0u) fail(__builtin_return_address(0), "only full-warp masks are emulated");
  fibres[current].offered = value;
  exchange_orders = orders;
  pause(AT_WARP_BARRIER, line);
  return warps[current / WARP].values;
}

Moment now() {
  short warp = current / WARP, lane = current % WARP;
  return {blocks_run, block_barriers, warps[warp].barriers, warp, lane};
}

bool on_own_stack(const void* address) {
  return size_t(address) - size_t(fibres[current].stack) < STACK_BYTES;
}

void fail(const void* instruction, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  Dl_info library;
  if (dladdr(instruction, &library)) failed_at = size_t(instruction) - size_t(library.dli_fbase);
  for (;;) pause(FAILED, 0);
}

// Gives null, or what went wrong and the offset of the instruction that did it.
extern "C" const char* launch(void (*entry)(void**), const dim3* shape, void** arguments,
                              const Argument* arrays, int n_arguments, size_t shared_bytes,
                              size_t shared_limit, int reverse, size_t* instruction) {
  dim3 grid = position.grid_size = shape[0], block = position.block_size = shape[1];
  size_t n_threads = size_t(block.x) * block.y * block.z;
  size_t n_blocks = size_t(grid.x) * grid.y * grid.z;
  if (!n_threads || n_threads > MAX_THREADS || block.z > 64 || !n_blocks || grid.x >> 31 ||
      grid.y > 65535 || grid.z > 65535 || shared_bytes > shared_limit)
    return "invalid launch configuration";
  kernel = entry;
  kernel_arguments = arguments;
  failed_at = 0;
  for (size_t i = 0; i < n_threads; i++) {
    if (!fibres[i].stack) create_fibre(i);
    fibres[i].thread = unravel(i, block);
  }
  begin_launch(arrays, n_arguments, shared_bytes, shared_limit);
  const char* error = nullptr;
  for (size_t turn = 0; turn < n_blocks && !error; turn++) {
    position.block = unravel(reverse ? n_blocks - 1 - turn : turn, grid);
    error = run_block(n_threads, reverse);
  }
  end_launch();
  // Fibres that stopped in mid-kernel cannot be used again, nor their stacks under ASan.
  if (error)
    for (size_t i = 0; i < n_threads; i++) fibres[i].stack = nullptr;
  *instruction = failed_at;
  return error;
}

}  // namespace emulator
