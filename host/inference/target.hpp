// A model and its data on a device: the log density that inference works on.
#pragma once

#include "host/inference/device_rows.hpp"
#include "host/inference/model_kernels.hpp"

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
  Index count(kernel::Status status) const {
    return (cells.col(layout().status()).array() == status).count();
  }
  bool is_valid(Index k) const { return status(k) == kernel::ok; }
  /// -infinity where the evaluation failed.
  double log_density(Index k) const {
    return is_valid(k) ? log_likelihoods()[k] + log_priors()[k] : -HUGE_VAL;
  }
  Vector gradient(Index k) const { return likelihood_gradients().row(k) + prior_gradients().row(k); }
  Points repeated(Index count) const { return {cells.replicate(count / size() + 1, 1).topRows(count)}; }
  Points select(const std::vector<Index>& rows) const { return {cells(rows, Eigen::all)}; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cells);
  }
};

enum class Derivatives { gradient, none };

/// Searches begin with this budget, and raise it only as far as good points need.
constexpr double first_step_budget = 5000;

class Target {
 public:
  /// The backend, model and schedule must outlive the target.
  Target(Backend& backend, const Model& model, const Schedule& schedule, Coordinates coordinates,
         Solver method = Solver::automatic);

  Backend& backend() const { return backend_; }
  const Model& model() const { return model_; }
  const Schedule& schedule() const { return schedule_; }
  Index dimension() const { return std::ssize(model_.parameters); }
  Solver method() const { return method_; }
  const ModelKernels& kernels() const { return program_.kernels(); }
  bool is_stiff() const { return program_.plan() != Program::one_method; }

  /// Raises the step budget to leave ample room for solves of this many steps.
  void allow_steps(double steps);

  /// Under Solver::automatic, brings in the implicit method if over `share` of some positions, at which the
  /// solver took these steps, are stiff. Returns whether that was new, so that failed solves are worth
  /// another try.
  bool notice_stiffness(const Matrix& positions, const Vector& steps, double share);

  DeviceRows make_workspace(Index chains) const;

  /// Appends the launches that evaluate `points` where they lie.
  void add_launches(std::vector<Launch>& launches, const DeviceRows& points, const DeviceRows& workspace,
                    Derivatives derivatives) const;

  /// Evaluates each row of `positions`. `limits` may give each its own kernel::LimitRow values.
  Points evaluate(const Matrix& positions, Derivatives derivatives = Derivatives::gradient,
                  const Matrix& limits = {});

  /// The same with the implicit method for exactly those solves that are stiff, whatever came before.
  Points evaluate_by_either_method(const Matrix& positions, Derivatives derivatives = Derivatives::gradient);

  /// Expressions of the parameters, computed on the host: a column each.
  Matrix compute(const std::vector<Expr>& expressions, const Matrix& positions,
                 const Vector& local = {}) const {
    return formulas_(expressions, positions, local);
  }

  /// Model::variables() at each position, and the parameters alone.
  Matrix variables_at(const Matrix& positions) const { return formulas_.variables(positions); }
  Matrix parameters_at(const Matrix& positions) const {
    return variables_at(positions).leftCols(dimension());
  }

  const std::vector<Centring>& centrings() const { return formulas_.centrings; }
  /// Changes the effects' coordinates, and gives `positions` in the new ones.
  Matrix centre(const std::vector<Centring>& centrings, Matrix positions);

  template <class Archive>
  void serialize(Archive& archive) {
    Program::Plan plan = program_.plan();
    archive(solver.rtol, solver.atol, solver.step_budget, gradient_count, value_count, plan,
            formulas_.centrings);
    if (!Archive::is_loading::value) return;
    program_.follow(plan);
    program_.centre(formulas_.centrings);
  }

  kernel::SolverSettings solver = default_solver_settings;
  /// What `evaluate` scores. It scales the likelihood up to stand for the whole.
  kernel::Minibatch minibatch;
  std::function<void()> on_stiffness;  ///< Called when the implicit method is brought in.
  double gradient_count = 0;
  double value_count = 0;

 private:
  kernel::EvaluateArguments arguments(const DeviceRows& points, const DeviceRows& workspace) const;
  void add_launches(std::vector<Launch>& launches, kernel::EvaluateArguments arguments,
                    Derivatives derivatives) const;

  Backend& backend_;
  const Model& model_;
  const Schedule& schedule_;
  Solver method_;
  Formulas formulas_;
  Program program_;
};

}  // namespace shoal
