#include "host/inference/mixture.hpp"

#include <Eigen/Cholesky>

#include <numbers>
#include <numeric>
#include <optional>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_components = 32;

double total_weight(const Mixture& mixture) {
  return std::accumulate(mixture.components.begin(), mixture.components.end(), 0.0,
                         [](double sum, const Component& c) { return sum + c.weight; });
}

/// The log of a Student-t's density at its centre.
double log_peak(const Component& component) {
  const double half = 0.5 * static_cast<double>(component.mean.size());
  return std::lgamma(0.5 * component.df + half) - std::lgamma(0.5 * component.df) -
         half * std::log(std::numbers::pi * component.df) - component.log_determinant();
}

Vector row_log_sums(const Matrix& terms) {
  const Vector top = terms.rowwise().maxCoeff();
  return top.array() + (terms.colwise() - top).array().exp().rowwise().sum().log();
}

/// A mixture of normals being fitted, and the factors that its covariances are drawn towards.
struct Fit {
  std::vector<Component> parts;
  std::vector<Matrix> guides;
  double log_likelihood = 0;

  /// Each part's share of each point.
  Matrix expect(const Matrix& points) {
    Matrix terms(points.rows(), std::ssize(parts));
    for (Index k = 0; k < terms.cols(); ++k)
      terms.col(k) =
          std::log(parts[k].weight) - parts[k].log_determinant() - 0.5 * parts[k].distances(points).array();
    const Vector totals = row_log_sums(terms);
    log_likelihood = totals.sum();
    return (terms.colwise() - totals).array().exp();
  }

  void maximise(const Matrix& points, const Matrix& shares) {
    const auto dimension = static_cast<double>(points.cols());
    const double pull = 2 + 0.25 * dimension * dimension;
    Fit next;
    for (Index k = 0; k < shares.cols(); ++k) {
      const double count = shares.col(k).sum();
      if (!(count >= 2)) continue;
      const Vector mean = points.transpose() * shares.col(k) / count;
      const Matrix offsets = shares.col(k).cwiseSqrt().asDiagonal() * (points.rowwise() - mean.transpose());
      const Eigen::LLT<Matrix> cholesky(
          (offsets.transpose() * offsets + pull * guides[k] * guides[k].transpose()) / (count + pull));
      const Matrix factor = cholesky.matrixL();
      const bool usable = cholesky.info() == Eigen::Success && factor.allFinite();
      next.parts.push_back({count / static_cast<double>(points.rows()), mean, usable ? factor : guides[k],
                            jump_df(points.cols())});
      next.guides.push_back(guides[k]);
    }
    if (!next.parts.empty()) *this = std::move(next);
  }

  void improve(const Matrix& points, int rounds) {
    for (int round = 0; round < rounds; ++round) maximise(points, expect(points));
    expect(points);
  }

  /// The points that each part has the largest share of.
  std::vector<Matrix> divide(const Matrix& points) {
    const Matrix shares = expect(points);
    std::vector<std::vector<Index>> rows(parts.size());
    for (Index k = 0, largest = 0; k < points.rows(); ++k) {
      shares.row(k).maxCoeff(&largest);
      rows[largest].push_back(k);
    }
    std::vector<Matrix> own(parts.size());
    std::ranges::transform(rows, own.begin(), [&](const auto& some) { return points(some, Eigen::all); });
    return own;
  }
};

/// Two components in place of one, if they fit its points enough better. They begin on either side of its
/// centre, towards a far point.
std::optional<Fit> split(const Matrix& points, const Component& whole, const Matrix& guide,
                         Streams& streams) {
  // Successive points of a chain are alike, so a component must earn about twice what AIC asks.
  const Index numbers = (points.cols() + 1) * (points.cols() + 2) / 2;
  if (points.rows() < 4 * numbers) return std::nullopt;
  Fit one{{whole}, {guide}};
  one.improve(points, 1);
  const Component& start = one.parts[0];
  const Vector distances = start.distances(points);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Index far = streams.resample(distances.cwiseAbs2() / distances.squaredNorm(), 1)[0];
    const Vector step = 0.7 * (points.row(far).transpose() - start.mean) / std::sqrt(distances[far]);
    Fit two{{{0.5, start.mean - step, start.factor}, {0.5, start.mean + step, start.factor}},
            {0.6 * start.factor, 0.6 * start.factor}};
    two.improve(points, 8);
    if (two.parts.size() == 2 &&
        two.log_likelihood > one.log_likelihood + static_cast<double>(10 + 2 * numbers))
      return two;
  }
  return std::nullopt;
}

}  // namespace

Vector Component::distances(const Matrix& points) const {
  const Matrix inverse =
      factor.triangularView<Eigen::Lower>().solve(Matrix::Identity(mean.size(), mean.size()));
  return ((points.rowwise() - mean.transpose()) * inverse.transpose()).rowwise().squaredNorm();
}

int jump_df(Index dimension) { return 2 * static_cast<int>(std::clamp<Index>(dimension * 3 / 4, 4, 50)); }

void Mixture::add(const Mixture& other, double share) {
  const double total = total_weight(other);
  for (Component component : other.components) {
    component.weight *= share / total;
    components.push_back(std::move(component));
  }
}

Matrix Mixture::log_terms(const Matrix& points) const {
  Matrix terms(points.rows(), std::ssize(components));
  for (Index k = 0; k < terms.cols(); ++k) {
    const Component& c = components[k];
    terms.col(k) =
        std::log(c.weight / total_weight(*this)) + log_peak(c) -
        0.5 * static_cast<double>(c.df + points.cols()) * (1 + c.distances(points).array() / c.df).log();
  }
  return terms;
}

Vector Mixture::log_density(const Matrix& points) const { return row_log_sums(log_terms(points)); }

std::vector<Index> Mixture::assign(const Matrix& points) const {
  std::vector<Index> labels(points.rows());
  if (components.size() < 2) return labels;
  const Matrix terms = log_terms(points);
  for (Index k = 0; k < terms.rows(); ++k) terms.row(k).maxCoeff(&labels[k]);
  return labels;
}

Matrix Mixture::draw(Index count, Streams& streams) const {
  Vector weights(std::ssize(components));
  std::ranges::transform(components, weights.begin(), &Component::weight);
  Matrix points(count, components.front().mean.size());
  const std::vector<Index> chosen = streams.resample(weights / weights.sum(), count);
  for (Index k = 0; k < count; ++k) {
    const Component& c = components[chosen[k]];
    const double spread = std::sqrt(c.df / streams.normals(c.df).squaredNorm());
    points.row(k) = c.mean + spread * c.factor * streams.normals(c.mean.size());
  }
  return points;
}

std::vector<double> Mixture::table() const {
  std::vector<double> table;
  double reached = 0;
  for (const Component& c : components) {
    const double weight = c.weight / total_weight(*this);
    reached += weight;
    table.insert(table.end(),
                 {&c == &components.back() ? 1 : reached, std::log(weight) + log_peak(c), 0.5 * c.df});
    table.insert(table.end(), c.mean.begin(), c.mean.end());
    for (Index i = 0; i < c.factor.rows(); ++i)
      for (Index j = 0; j <= i; ++j) table.push_back(c.factor(i, j));
  }
  return table;
}

Mixture fit_mixture(const Matrix& points, const Mixture& start, Streams& streams) {
  Fit best{start.components};
  for (const Component& component : start.components) best.guides.push_back(component.factor);
  Matrix shares = Matrix::Zero(points.rows(), std::ssize(start.components));
  const std::vector<Index> labels = start.assign(points);
  for (Index k = 0; k < points.rows(); ++k) shares(k, labels[k]) = 1;
  best.maximise(points, shares);
  best.improve(points, best.parts.size() > 1 ? 3 : 0);

  // Each sweep tries to halve every component on its own points, and then lets all adjust together.
  for (std::size_t before = 0; best.parts.size() > before && best.parts.size() < most_components;) {
    before = best.parts.size();
    const std::vector<Matrix> own = best.divide(points);
    for (std::size_t k = 0; k < before && best.parts.size() < most_components; ++k) {
      std::optional<Fit> two = split(own[k], best.parts[k], best.guides[k], streams);
      if (!two) continue;
      for (Component& half : two->parts) half.weight *= best.parts[k].weight;
      best.parts[k] = two->parts[0];
      best.guides[k] = two->guides[0];
      best.parts.push_back(two->parts[1]);
      best.guides.push_back(two->guides[1]);
    }
    if (best.parts.size() > before) best.improve(points, 2);
  }
  return {best.parts};
}

}  // namespace shoal
