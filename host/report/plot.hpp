// One plot, as inline SVG. Its axes follow its marks, which are thinned so that its size is bounded.
#pragma once

#include <Eigen/Core>

#include <optional>
#include <string>
#include <vector>

namespace shoal {

class Plot {
 public:
  using Values = Eigen::VectorXd;

  /// The labels are text.
  explicit Plot(std::string title, std::string x_label = "")
      : title_(std::move(title)), x_label_(std::move(x_label)) {}

  /// `style` is a list of the page's classes. A point that is not finite is left out.
  Plot& line(const Values& x, const Values& y, const std::string& style = "") {
    return add(Kind::line, x, y, y, style);
  }
  Plot& points(const Values& x, const Values& y, const std::string& style) {
    return add(Kind::points, x, y, y, style);
  }
  Plot& ribbon(const Values& x, const Values& low, const Values& high, const std::string& style = "") {
    return add(Kind::ribbon, x, low, high, "area " + style);
  }
  Plot& spans(const Values& x, const Values& low, const Values& high, const std::string& style = "") {
    return add(Kind::spans, x, low, high, "spans " + style);
  }
  /// Bars of one width, from `from` to `to`.
  Plot& histogram(double from, double to, const Values& heights);

  std::string svg() const;

  bool may_be_logarithmic = false;  ///< If the heights are positive, and span over three decades.
  bool shows_heights = true;
  /// If x only counts things from 1: their names, which are shown if they are few.
  std::optional<std::vector<std::string>> names;
  static constexpr std::size_t most_names = 8;
  int width = 360;
  int height = 220;

 private:
  enum class Kind { line, points, ribbon, spans };
  struct Mark {
    Kind kind;
    Eigen::ArrayX3d at;  ///< x, low and high.
    std::string style;
  };
  Plot& add(Kind kind, const Values& x, const Values& low, const Values& high, const std::string& style);

  std::string title_;
  std::string x_label_;
  std::vector<Mark> marks_;
};

}  // namespace shoal
