// Hands out the iteration numbers that key a run's random numbers, so that none is used twice.
#pragma once

#include <array>
#include <bit>

#include "host/inference/device_rows.hpp"
#include "kernels/random.hpp"

namespace shoal {

class Streams {
 public:
  explicit Streams(kernel::Word seed) : seed_(seed), host_(seed, 0, 0, kernel::Purpose::host) {}

  kernel::Word seed() const { return seed_; }

  /// The first of `count` new iterations.
  Index take(Index count = 1) { return (next_ += count) - count; }

  /// For the host's own choices.
  double uniform() { return host_.uniform(); }
  double normal() { return host_.normal(); }

  Vector uniforms(Index count) {
    Vector u(count);
    for (double& x : u) x = uniform();
    return u;
  }

  Vector normals(Index count) {
    Vector z(count);
    for (double& x : z) x = normal();
    return z;
  }

  void shuffle(std::vector<Index>& items) {
    for (Index k = std::ssize(items) - 1; k > 0; --k)
      std::swap(items[k], items[static_cast<Index>(uniform() * static_cast<double>(k + 1))]);
  }

  /// Systematic resampling: `count` indices, in order, each about as often as its weight says.
  std::vector<Index> resample(const Vector& weights, Index count) {
    std::vector<Index> chosen;
    const double offset = uniform();
    double reached = 0;
    for (Index k = 0; k < weights.size(); ++k) {
      reached += weights[k] * static_cast<double>(count);
      while (std::ssize(chosen) < count && static_cast<double>(chosen.size()) + offset < reached)
        chosen.push_back(k);
    }
    chosen.resize(count, chosen.empty() ? 0 : chosen.back());
    return chosen;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    auto bytes = std::bit_cast<std::array<unsigned char, sizeof host_>>(host_);
    archive(next_, bytes);
    host_ = std::bit_cast<kernel::Random>(bytes);
  }

 private:
  kernel::Word seed_;
  kernel::Random host_;
  Index next_ = 0;
};

/// At most `count` of the numbers below `size`, evenly spread.
inline std::vector<Index> spread_indices(Index size, Index count) {
  std::vector<Index> indices(std::min(size, count));
  for (Index k = 0; k < std::ssize(indices); ++k) indices[k] = k * size / std::ssize(indices);
  return indices;
}

}  // namespace shoal
