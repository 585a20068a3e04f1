#include "host/inference/device_rows.hpp"

#include "host/diagnostics/parallel.hpp"

namespace shoal {

void DeviceRows::upload(const Matrix& values) const {
  Matrix padded(stride_, values.cols());
  padded << values, values.bottomRows(1).replicate(stride_ - values.rows(), 1);
  backend_->upload<double>(view(0, values.cols()).values,
                           {padded.data(), static_cast<std::size_t>(padded.size())});
}

Matrix DeviceRows::download(Index first, Index count) const {
  Matrix padded(stride_, count);
  backend_->download<double>({padded.data(), static_cast<std::size_t>(padded.size())},
                             view(first, count).values);
  if (backend_->team != nullptr) {
    for (Index chain = 0; chain < stride_; ++chain)
      if (!backend_->share_of({}).is_own(chain)) padded.row(chain).setZero();
    backend_->team->merge(
        {reinterpret_cast<kernel::Word*>(padded.data()), static_cast<std::size_t>(padded.size())});
  }
  return evaluated(padded.topRows(chains_));
}

}  // namespace shoal
