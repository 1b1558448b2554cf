// How two scaled values differ.
#ifndef FASTMETA_DIFFERENCE_CUH
#define FASTMETA_DIFFERENCE_CUH
#include "common.cuh"

template <bool PLAIN>
__device__ inline double difference(double a, double b) {
  // fmax drops a NaN, so that a missing value differs by 0.
  return PLAIN ? fabs(a - b) : fmin(fmax(fabs(a - b), 0.0), 1.0);
}

#endif
