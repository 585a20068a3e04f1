// Means, sds and exact quantiles of many streams of values, in memory that grows as the root of their length.
//
// Values come in rounds, in random order. After each, only a window of ranks around a quantile can still hold
// it, so the next round counts what lies below the window and keeps only what lies inside (Munro and
// Paterson, 1980).
#pragma once

#include <array>
#include <cmath>

#include "host/inference/device_rows.hpp"

namespace shoal {

/// Of the finite values of one stream.
struct Spread {
  double count = 0;
  double mean = NAN;
  double sd = NAN;
  std::array<double, kernel::sift_windows> quantiles{NAN, NAN, NAN};  ///< At 5, 50 and 95%.
};

class Bands {
 public:
  /// The module with the kernel that the later rounds need.
  static constexpr const char* source = "#include \"kernels/sift.hpp\"\n";
  /// About how many numbers a stream of this length needs room for.
  static double room(Index length);
  /// Where the round ends that begins after `done` values of `length`.
  static Index end_of_round(Index done, Index length);

  /// Each stream is a row of the batches, and has `length` values in all.
  Bands(Backend& backend, std::vector<Index> rows, Index length);

  /// Takes the first `count` values of each stream's row. A batch may not cross the end of a round, and the
  /// first round is one batch.
  void add(const DeviceRows& batch, Index count, const Module& module);

  const std::vector<Spread>& spreads() const { return spreads_; }

 private:
  struct Window {
    double low = -HUGE_VAL;
    double high = HUGE_VAL;
    Index below = 0;             ///< Values that are not above `low`.
    std::vector<double> inside;  ///< Sorted.

    double at(Index rank) const;
    void take(std::span<const double> sorted);
    void narrow(double count, double p);
  };
  struct Stream {
    double centre = 0;
    double sum = 0;
    double squares = 0;
    std::array<Window, kernel::sift_windows> windows;
  };

  void take_first_round(const Matrix& values);
  void open_round();
  void close_round();
  void conclude(std::size_t band, Stream& stream);

  Backend& backend_;
  std::vector<Index> rows_;
  Index length_;
  Index done_ = 0;
  Index round_end_ = 0;
  std::vector<Stream> streams_;
  std::vector<Spread> spreads_;
  Buffer<Index> sources_;
  Buffer<double> bounds_;
  Buffer<double> pockets_;
  DeviceRows sums_;
  kernel::SiftArguments arguments_;
};

}  // namespace shoal
