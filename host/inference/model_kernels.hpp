// A model's generated kernels on a device, with the numbers from the data that they read.
#pragma once

#include <future>

#include "host/backend/backend.hpp"
#include "host/inference/formulas.hpp"
#include "host/model/codegen.hpp"

namespace shoal {

constexpr double default_rtol = 1e-6;
constexpr double default_atol_per_rtol = 1e-3;
constexpr double largest_step_budget = 200000;
constexpr kernel::SolverSettings default_solver_settings{default_rtol, default_rtol* default_atol_per_rtol,
                                                         largest_step_budget};

class ModelKernels {
 public:
  /// Returns while the code is still compiling, so that several modules compile at once.
  ModelKernels(Backend& backend, const Model& model, const ModelCode& code, const Schedule& schedule,
               Coordinates coordinates);

  const Module& module() const { return *module_.get(); }
  /// A kernel's handle, looked up once.
  const void* operator[](const std::string& name) const;

  Index segments() const { return std::ssize(segments_); }
  /// Where each segment's rows begin, and where the last ends.
  const std::vector<Index>& row_ranges() const { return row_ranges_; }
  const kernel::SegmentData& data() const { return data_; }
  /// Computes the constants anew, for these coordinates of the effects.
  void centre(const std::vector<Centring>& centrings);

 private:
  template <class T>
  kernel::Span<T> keep(Backend& backend, const std::vector<T>& values);

  Backend& backend_;
  const Model& model_;
  Coordinates coordinates_;
  std::vector<Expr> constants_;
  const std::vector<Schedule::Segment>& segments_;
  std::shared_future<std::shared_ptr<Module>> module_;
  std::shared_future<std::shared_ptr<Module>> without_gradient_;  ///< Compiled when it is first asked for.
  mutable std::map<std::string, const void*> kernels_;

  std::vector<Index> row_ranges_{0};
  std::vector<std::shared_ptr<void>> memory_;
  kernel::SegmentData data_;
};

/// The kernels of one task, under each method that it turns out to need.
class Program {
 public:
  /// Under `probing` a stiff solve is only marked. Under `shared` the implicit method then does it again.
  enum Plan { one_method, probing, shared, implicit };

  Program(Backend& backend, const Model& model, Task task, Solver method, const Schedule& schedule,
          Coordinates coordinates);

  const ModelKernels& kernels() const { return first_; }
  bool may_switch() const { return may_switch_; }
  Plan plan() const { return plan_; }
  /// The implicit method begins to compile when a plan first needs it.
  void follow(Plan plan);
  void compile_implicit();
  void centre(const std::vector<Centring>& centrings);

  template <class Arguments>
  void add_solves(std::vector<Launch>& launches, const std::string& kernel, Arguments arguments) const {
    arguments.share = plan_ == probing || plan_ == shared ? kernel::until_stiff : kernel::all_solves;
    if (plan_ != implicit) launches.emplace_back(first_[kernel], arguments);
    if (plan_ != shared && plan_ != implicit) return;
    arguments.share = plan_ == shared ? kernel::only_stiff : kernel::all_solves;
    arguments.data = implicit_->data();
    launches.emplace_back((*implicit_)[kernel], arguments);
  }

 private:
  std::function<ModelKernels(Solver)> make_;
  ModelKernels first_;
  std::unique_ptr<ModelKernels> implicit_;
  std::vector<Centring> centrings_;
  bool may_switch_;
  Plan plan_ = one_method;
};

}  // namespace shoal
