// Rows in device memory, exchanged with the host as a matrix that has a row for each chain.
#pragma once

#include <Eigen/Core>

#include "host/backend/backend.hpp"

namespace shoal {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;

constexpr Index round_up(Index count, Index unit) { return (count + unit - 1) / unit * unit; }

class DeviceRows {
 public:
  DeviceRows() = default;
  /// The stride is an odd number of cache lines, so that a chain's rows do not share a cache set.
  DeviceRows(Backend& backend, Index rows, Index chains)
      : backend_(&backend),
        rows_(rows),
        chains_(chains),
        stride_(round_up(chains, 8) | 8),
        buffer_(backend.allocate<double>(rows * stride_)) {}

  kernel::Rows view() const { return {buffer_.span, stride_}; }
  kernel::Rows view(Index first, Index count) const {
    return {buffer_.span.subspan(first * stride_, count * stride_), stride_};
  }
  Index chains() const { return chains_; }

  /// Fills as many rows as `values` has columns. Lanes past its last chain get copies of that.
  void upload(const Matrix& values) const;
  void clear() const { upload(Matrix::Zero(chains_, rows_)); }

  Matrix download(Index first, Index count) const;

  /// Brings the other ranks' chains to this device.
  void exchange() const {
    if (backend_->team != nullptr && rows_ > 0) upload(download());
  }

  /// Each of some rows' sum over the chains.
  std::vector<double> sums(Index first, Index count) const {
    if (backend_->team == nullptr) return backend_->row_sums(view(first, count), chains_);
    const DeviceRows all(*backend_, count, chains_);
    all.upload(download(first, count));
    return backend_->row_sums(all.view(), chains_);
  }
  Matrix download() const { return download(0, rows_); }

 private:
  Backend* backend_ = nullptr;
  Index rows_ = 0;
  Index chains_ = 0;
  Index stride_ = 0;
  Buffer<double> buffer_;
};

}  // namespace shoal
