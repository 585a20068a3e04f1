#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include "host/backend/cuda/primitives.hpp"

// A plain reduction is the same on every run on one card; reduce_by_key, which scans, is not.
double shoal_thrust_sum(const double* values, long long count) {
  return thrust::reduce(thrust::device, values, values + count, 0.0);
}

void shoal_thrust_sort(double* keys, int* order, long long count) {
  thrust::sequence(thrust::device, order, order + count);
  thrust::stable_sort_by_key(thrust::device, keys, keys + count, order);
}
