#include "host/inference/modes.hpp"

#include <algorithm>

namespace shoal {
namespace {

constexpr double least_weight = 0.002;
/// Of the smaller peak's draws. Two equal normals have this share on their border when 5 sd apart.
constexpr double least_border_share = 0.02;

/// Renames each label to the first of those that it is joined to.
void join_neighbours(const Matrix& terms, std::vector<Index>& labels) {
  Vector counts = Vector::Zero(terms.cols());
  Matrix border = Matrix::Zero(terms.cols(), terms.cols());
  for (Index draw = 0; draw < terms.rows(); ++draw) {
    ++counts[labels[draw]];
    border.row(labels[draw]) +=
        (terms.row(draw).array() > terms(draw, labels[draw]) - 1).cast<double>().matrix();
  }
  std::vector<Index> names = spread_indices(terms.cols(), terms.cols());
  for (Index i = 0; i < terms.cols(); ++i) {
    for (Index j = 0; j < i; ++j) {
      if (border(i, j) + border(j, i) <= 1 + least_border_share * std::min(counts[i], counts[j])) continue;
      const Index kept = std::min(names[i], names[j]);
      std::ranges::replace(names, Index{std::max(names[i], names[j])}, kept);
    }
  }
  for (Index& label : labels) label = names[label];
}

}  // namespace

std::vector<ModeOfDraws> find_modes(const Mixture& peaks, const Matrix& positions) {
  std::vector<Index> labels = peaks.assign(positions);
  if (peaks.components.size() > 1) join_neighbours(peaks.log_terms(positions), labels);
  std::vector<ModeOfDraws> modes;
  for (Index k = 0; k < std::ssize(peaks.components); ++k) {
    const Vector members =
        Vector::NullaryExpr(positions.rows(), [&](Index draw) { return labels[draw] == k ? 1.0 : 0.0; });
    if (members.mean() >= least_weight) modes.push_back({peaks.components[k].mean, members});
  }
  std::ranges::stable_sort(modes, std::greater{}, [](const ModeOfDraws& mode) { return mode.members.sum(); });
  return modes;
}

}  // namespace shoal
