// A model and its data on a device: the log density that inference works on.
#pragma once

#include "host/data/schedule.hpp"
#include "host/inference/device_rows.hpp"
#include "host/model/codegen.hpp"

namespace shoal {

/// Evaluated points on the host, one in each row.
struct Points {
  Matrix cells;

  kernel::PointLayout layout() const { return {(cells.cols() - kernel::PointLayout{}.rows()) / 3}; }
  Index size() const { return cells.rows(); }
  auto positions() const { return cells.leftCols(layout().dimension); }
  auto likelihood_gradients() const {
    return cells.middleCols(layout().likelihood_gradient(0), layout().dimension);
  }
  auto prior_gradients() const { return cells.middleCols(layout().prior_gradient(0), layout().dimension); }
  auto log_likelihoods() const { return cells.col(layout().log_likelihood()); }
  auto log_priors() const { return cells.col(layout().log_prior()); }
  auto steps() const { return cells.col(layout().steps()); }
  kernel::Status status(Index k) const { return static_cast<kernel::Status>(cells(k, layout().status())); }
  bool is_valid(Index k) const { return status(k) == kernel::ok; }
  /// -infinity where the evaluation failed.
  double log_density(Index k) const {
    return is_valid(k) ? log_likelihoods()[k] + log_priors()[k] : -HUGE_VAL;
  }
  Vector gradient(Index k) const { return likelihood_gradients().row(k) + prior_gradients().row(k); }
  Points select(const std::vector<Index>& rows) const { return {cells(rows, Eigen::all)}; }
};

enum class Coordinates { unconstrained, natural };
enum class Derivatives { gradient, none };

constexpr double default_rtol = 1e-6;
constexpr double default_atol_per_rtol = 1e-3;
constexpr double largest_step_budget = 200000;

/// How many work items a problem's rows are split into.
Index segment_count(const Model& model, const Schedule& schedule);

class Target {
 public:
  /// Each schedule is one problem of a batch. The backend, model and schedules must outlive the target.
  Target(Backend& backend, const Model& model, std::span<const Schedule> problems, Coordinates coordinates);

  Backend& backend() const { return backend_; }
  const Model& model() const { return model_; }
  const Schedule& schedule() const { return problems_.front(); }
  Index dimension() const { return std::ssize(model_.parameters); }
  Index outputs_per_row() const { return outputs_per_row_; }
  bool was_compiled() const { return module_->was_compiled; }

  DeviceRows make_workspace(Index chains) const;

  /// Appends the launches that evaluate `points` where they lie.
  void add_launches(std::vector<Launch>& launches, const DeviceRows& points, const DeviceRows& workspace,
                    Derivatives derivatives) const;

  /// Evaluates each row of `positions`; in a batch, for each problem in turn. `limits` may give each
  /// its own kernel::LimitRow values.
  Points evaluate(const Matrix& positions, Derivatives derivatives = Derivatives::gradient,
                  const Matrix& limits = {});

  /// The first problem's ModelCode::outputs for each of its rows; NaN past where a solve failed.
  Matrix outputs(const Matrix& positions);

  /// Expressions of the parameters, computed on the host: a column each.
  Matrix compute(const std::vector<Expr>& expressions, const Matrix& positions,
                 const Vector& local = {}) const;

  kernel::SolverSettings solver{default_rtol, default_rtol* default_atol_per_rtol, largest_step_budget};
  double gradient_count = 0;
  double value_count = 0;

 private:
  void bind(const ModelCode& code, Coordinates coordinates);
  kernel::EvaluateArguments arguments(const DeviceRows& points, const DeviceRows& workspace) const;
  void add_launches(std::vector<Launch>& launches, kernel::EvaluateArguments arguments,
                    Derivatives derivatives) const;
  Points run(const Matrix& positions, Derivatives derivatives, const Matrix& limits,
             const DeviceRows& outputs);

  Backend& backend_;
  const Model& model_;
  std::span<const Schedule> problems_;
  Index segments_ = 1;
  Index outputs_per_row_ = 0;
  std::vector<double> settings_;
  std::unique_ptr<Module> module_;
  const void* gradient_kernel_;
  const void* value_kernel_;
  const void* total_kernel_;
  Buffer<Index> row_ranges_;
  Buffer<double> data_;
  Buffer<double> constants_;
};

}  // namespace shoal
