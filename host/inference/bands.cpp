#include "host/inference/bands.hpp"

#include <boost/sort/pdqsort/pdqsort.hpp>
#include <oneapi/tbb/parallel_for.h>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

constexpr std::array levels{0.05, 0.5, 0.95};
constexpr Index first_round = 256;
/// A window's half-width, in sds of a quantile's rank. A quantile that leaves it even so is given as the
/// window's end, which is within its Monte Carlo error.
constexpr double window_sds = 5;

double half_width(double count, double p) { return window_sds * std::sqrt(count * p * (1 - p)) + 4; }

}  // namespace

double Bands::room(Index length) {
  return length <= first_round ? 3 * static_cast<double>(length + 8) : 1200 + 60 * std::sqrt(length);
}

Index Bands::end_of_round(Index done, Index length) {
  return std::min(std::max(first_round, 4 * done), length);
}

/// Values equal to an end are not kept, so ties cost nothing.
double Bands::Window::at(Index rank) const {
  return rank < below ? low : rank - below < std::ssize(inside) ? inside[rank - below] : high;
}

void Bands::Window::take(std::span<const double> sorted) {
  const auto old = std::ssize(inside);
  const auto first = std::ranges::upper_bound(sorted, low);
  inside.insert(inside.end(), first, std::lower_bound(first, sorted.end(), high));
  std::inplace_merge(inside.begin(), inside.begin() + old, inside.end());
}

void Bands::Window::narrow(double count, double p) {
  const double new_low = at(std::llround(count * p - half_width(count, p)));
  high = at(std::llround(count * p + half_width(count, p)));
  low = new_low;
  const auto first = std::ranges::upper_bound(inside, low);
  below += first - inside.begin();
  inside = {first, std::lower_bound(first, inside.end(), high)};
}

Bands::Bands(Backend& backend, std::vector<Index> rows, Index length)
    : backend_(backend), rows_(std::move(rows)), length_(length), spreads_(rows_.size()) {}

void Bands::conclude(std::size_t band, Stream& stream) {
  Spread& spread = spreads_[band];
  if (spread.count == 0) return;
  const double shift = stream.sum / spread.count;
  spread.mean = stream.centre + shift;
  spread.sd = std::sqrt(std::max(stream.squares - shift * stream.sum, 0.0) / std::max(spread.count - 1, 1.0));
  for (std::size_t w = 0; w < levels.size(); ++w) {
    Window& window = stream.windows[w];
    spread.quantiles[w] = quantile_of_sorted([&](Index rank) { return window.at(rank); },
                                             std::llround(spread.count), levels[w]);
    if (done_ < length_) window.narrow(spread.count, levels[w]);
  }
}

void Bands::take_first_round(const Matrix& values) {
  if (done_ < length_) streams_.resize(rows_.size());
  tbb::parallel_for(std::size_t{0}, rows_.size(), [&](std::size_t band) {
    std::vector<double> sorted(values.col(rows_[band]).begin(), values.col(rows_[band]).begin() + done_);
    std::erase_if(sorted, [](double x) { return !std::isfinite(x); });
    boost::sort::pdqsort_branchless(sorted.begin(), sorted.end());
    Stream stream{sorted.empty() ? 0 : sorted[sorted.size() / 2]};
    for (const double x : sorted) {
      stream.sum += x - stream.centre;
      stream.squares += (x - stream.centre) * (x - stream.centre);
    }
    for (Window& window : stream.windows) window.inside = sorted;
    spreads_[band].count = static_cast<double>(sorted.size());
    conclude(band, stream);
    if (!streams_.empty()) streams_[band] = std::move(stream);
  });
}

void Bands::open_round() {
  round_end_ = end_of_round(done_, length_);
  const Index lanes = backend_.width() > 1 ? 8 : 64;
  const Index per_lane = round_up(round_end_ - done_, lanes) / lanes;
  double share = 0;
  for (const double p : levels)
    share += 2 * half_width(static_cast<double>(done_), p) / static_cast<double>(done_);
  // The windows' own share of the stream is uncertain, and so is each lane's count.
  const double expected =
      share * (1 + 6 / std::sqrt(share * static_cast<double>(done_))) * static_cast<double>(per_lane);
  const Index capacity = std::min<Index>(per_lane, std::llround(expected + 6 * std::sqrt(expected)) + 8);

  std::vector<double> bounds;
  for (const Stream& stream : streams_) {
    bounds.push_back(stream.centre);
    for (const Window& window : stream.windows) bounds.insert(bounds.end(), {window.low, window.high});
  }
  const Index bands = std::ssize(rows_);
  sources_ = backend_.copy_of(rows_);
  bounds_ = backend_.copy_of(bounds);
  pockets_ = backend_.allocate<double>(bands * capacity * lanes);
  sums_ = {backend_, bands * kernel::sift_rows, lanes};
  arguments_ = {.grid = {lanes, bands},
                .sources = sources_.span,
                .bounds = bounds_.span,
                .sums = sums_.view(),
                .pockets = pockets_.span,
                .capacity = capacity,
                .is_first = 1};
}

void Bands::close_round() {
  const std::vector<double> sums = backend_.row_sums(sums_.view(), sums_.chains());
  const Index length = arguments_.capacity * sums_.chains();
  backend_.sort_runs(pockets_.span, length);
  std::vector<double> pockets(pockets_.span.size());
  backend_.download<double>(pockets, pockets_.span);
  pockets_ = {};
  tbb::parallel_for(std::size_t{0}, rows_.size(), [&](std::size_t band) {
    const double* added = &sums[band * kernel::sift_rows];
    Stream& stream = streams_[band];
    spreads_[band].count += added[kernel::sift_count];
    stream.sum += added[kernel::sift_sum];
    stream.squares += added[kernel::sift_squares];
    for (std::size_t w = 0; w < levels.size(); ++w) {
      stream.windows[w].below += std::llround(added[kernel::sift_below + w]);
      stream.windows[w].take(std::span(pockets).subspan(band * length, length));
    }
    conclude(band, stream);
  });
}

void Bands::add(const DeviceRows& batch, Index count, const Module& module) {
  if (rows_.empty()) return;
  if (done_ == 0) {
    done_ = round_end_ = count;
    return take_first_round(batch.download());
  }
  if (done_ == round_end_) open_round();
  arguments_.values = batch.view();
  arguments_.count = count;
  backend_.run(std::vector<Launch>{{module.kernel("shoal_sift"), arguments_}});
  arguments_.is_first = 0;
  done_ += count;
  if (done_ == round_end_) close_round();
}

}  // namespace shoal
