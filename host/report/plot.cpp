#include "host/report/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "host/report/html.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_points = 800;
constexpr std::size_t most_corners = 200;

struct Axis {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  bool is_logarithmic = false;
  double first_pixel = 0;
  double last_pixel = 1;

  void cover(const Eigen::Ref<const Eigen::ArrayXXd>& values) {
    low = std::min(low, values.minCoeff());
    high = std::max(high, values.maxCoeff());
  }

  /// Adds a margin, and gives a single value some room.
  void settle(bool may_be_logarithmic, double from, double to) {
    is_logarithmic = may_be_logarithmic && low > 0 && high > 1000 * low;
    if (is_logarithmic)
      std::tie(low, high) = std::pair(std::log10(std::max(low, 1e-9 * high)), std::log10(high));
    const double margin = high - low > 1e-12 * std::abs(high) + 1e-300 ? 0.04 * (high - low)
                                                                       : std::max(0.1 * std::abs(high), 0.5);
    *this = {low - margin, high + margin, is_logarithmic, from, to};
  }

  double operator()(double value) const {
    return std::lerp(
        first_pixel, last_pixel,
        std::clamp(((is_logarithmic ? std::log10(value) : value) - low) / (high - low), 0.0, 1.0));
  }

  /// At most `most` round values, each with its label.
  std::vector<std::pair<double, std::string>> ticks(double most) const {
    const double unit = std::pow(10, std::floor(std::log10((high - low) / most)));
    const std::array factors{1, 2, 5, 10, 20};
    double step =
        unit * *std::ranges::find_if(factors, [&](int factor) { return factor * unit * most >= high - low; });
    if (is_logarithmic) step = std::ceil(step);
    const double size = std::max(std::abs(low), std::abs(high));
    const int digits = std::max(size < 1e5 ? 5 : 2, static_cast<int>(std::log10(size / step)) + 2);
    std::vector<std::pair<double, std::string>> list;
    for (int k = 0; (std::ceil(low / step) + k) * step <= high; ++k) {
      const double at = (std::ceil(low / step) + k) * step + 0.0;
      const double value = is_logarithmic ? std::pow(10, at) : at;
      list.emplace_back(value, html::number(value, digits));
    }
    return list;
  }
};

}  // namespace

Plot& Plot::add(Kind kind, const Values& x, const Values& low, const Values& high, const std::string& style) {
  std::vector<Eigen::Index> usable;
  for (Eigen::Index k = 0; k < x.size(); ++k)
    if (std::abs(x[k]) + std::abs(low[k]) + std::abs(high[k]) < 1e300) usable.push_back(k);
  std::ranges::stable_sort(usable, {}, [&](Eigen::Index k) { return x[k]; });
  std::vector<Eigen::Index> kept(std::min(usable.size(), kind == Kind::points ? most_points : most_corners));
  for (std::size_t k = 0; k < kept.size(); ++k)
    kept[k] = usable[k * (usable.size() - 1) / std::max<std::size_t>(1, kept.size() - 1)];
  if (kept.empty()) return *this;
  // One point makes no line.
  if (kept.size() == 1 && kind == Kind::ribbon) return spans(x, low, high);
  if (kept.size() == 1 && kind == Kind::line) return points(x, low, "dots " + style);
  marks_.push_back(
      {kind, (Eigen::ArrayX3d(kept.size(), 3) << x(kept), low(kept), high(kept)).finished(), style});
  return *this;
}

Plot& Plot::histogram(double from, double to, const Values& heights) {
  const Values edges = Values::LinSpaced(heights.size() + 1, from, to);
  const Eigen::Index corners = 2 * heights.size();
  return ribbon(Values::NullaryExpr(corners, [&](Eigen::Index k) { return edges[(k + 1) / 2]; }),
                Values::Zero(corners),
                Values::NullaryExpr(corners, [&](Eigen::Index k) { return heights[k / 2]; }));
}

std::string Plot::svg() const {
  if (marks_.empty()) return "";
  Axis x;
  Axis y;
  for (const Mark& mark : marks_) {
    x.cover(mark.at.col(0));
    y.cover(mark.at.rightCols(2));
  }
  const int left = shows_heights ? 50 : 14;
  const int bottom = height - (x_label_.empty() ? 20 : 35);
  if (names) x.cover(Eigen::Array2d(0.7, static_cast<double>(names->size()) + 0.3));
  x.settle(false, left, width - 14);
  y.settle(may_be_logarithmic, bottom, 6);

  std::string rules = fmt::format("M{} {}H{}", left, bottom, width - 14);
  std::string text;
  auto places = names ? decltype(x.ticks(1)){} : x.ticks(std::max(3.2, width / 65.0));
  for (std::size_t k = 0; names && names->size() <= most_names && k < names->size(); ++k)
    places.emplace_back(k + 1, html::escaped((*names)[k], 36 / names->size()));
  for (const auto& [value, label] : places) {
    rules += fmt::format("M{:.0f} {}v4", x(value), bottom);
    text += fmt::format(R"(<text x="{:.0f}" y="{}" text-anchor="middle">{}</text>)", x(value), bottom + 16,
                        label);
  }
  for (const auto& [value, label] : shows_heights ? y.ticks(height / 36.0) : decltype(y.ticks(1)){}) {
    rules += fmt::format("M{} {:.0f}H{}", left, y(value), width - 14);
    text +=
        fmt::format(R"(<text x="{}" y="{:.0f}" text-anchor="end">{}</text>)", left - 4, y(value) + 4, label);
  }
  text += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (left + width - 14) / 2,
                      height - 4, html::escaped(x_label_, 40));

  for (const auto& [kind, at, style] : marks_) {
    std::string path;
    for (Eigen::Index k = 0; k < at.rows(); ++k) {
      const bool is_joined = k > 0 && (kind == Kind::line || kind == Kind::ribbon);
      path += fmt::format("{}{:.1f} {:.1f}", is_joined ? 'L' : 'M', x(at(k, 0)), y(at(k, 1)));
      path += kind == Kind::points ? "h0" : kind == Kind::spans ? fmt::format("V{:.1f}", y(at(k, 2))) : "";
    }
    for (Eigen::Index k = at.rows() - 1; k >= 0 && kind == Kind::ribbon; --k)
      path += fmt::format("L{:.1f} {:.1f}", x(at(k, 0)), y(at(k, 2)));
    text += fmt::format(R"(<path class="{}" d="{}"/>)", style, path);
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}"><path class="axes" d="{3}"/>{4}</svg></figure>
)",
      html::escaped(title_) + (y.is_logarithmic ? " (log scale)" : ""), width, height, rules, text);
}

}  // namespace shoal
