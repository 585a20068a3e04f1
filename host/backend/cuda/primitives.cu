#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include "host/backend/cuda/primitives.hpp"

namespace {

struct RowSum {
  const double* values;
  long long stride;
  long long count;

  _CCCL_HOST_DEVICE double operator()(long long row) const {
    return thrust::reduce(thrust::seq, values + row * stride, values + row * stride + count, 0.0);
  }
};

struct RunOf {
  long long length;

  _CCCL_HOST_DEVICE int operator()(long long place) const { return static_cast<int>(place / length); }
};

}  // namespace

// Plain reductions are the same on every run on one card; reduce_by_key, which scans, is not.
void shoal_thrust_sums(const double* values, long long stride, long long count, double* sums,
                       long long rows) {
  constexpr long long longest_for_one_thread = 1024;
  if (count <= longest_for_one_thread)
    return thrust::tabulate(thrust::device, sums, sums + rows, RowSum{values, stride, count});
  for (long long row = 0; row < rows; ++row)
    thrust::fill_n(thrust::device, sums + row, 1,
                   thrust::reduce(thrust::device, values + row * stride, values + row * stride + count, 0.0));
}

void shoal_thrust_sort_runs(double* values, int* runs, long long count, long long length) {
  thrust::tabulate(thrust::device, runs, runs + count, RunOf{length});
  thrust::stable_sort_by_key(thrust::device, values, values + count, runs);
  thrust::stable_sort_by_key(thrust::device, runs, runs + count, values);
}

void shoal_thrust_sort(double* keys, int* order, long long count) {
  thrust::sequence(thrust::device, order, order + count);
  thrust::stable_sort_by_key(thrust::device, keys, keys + count, order);
}
