// A problem's log density and its gradient, in batches, for other tools.
#include <fmt/format.h>

#include "host/api/setup.hpp"
#include "host/backend/cpu/cpu_backend.hpp"
#include "host/data/array_file.hpp"
#include "host/data/groups.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

using PointRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Schedule bind_for_density(Model& model, const Input& data, const Options& options) {
  model.differentiation = options.gradient;
  Schedule schedule = make_schedule(model, Table(data.name, data.text, wanted_columns(model)));
  expand_groups(model, schedule, options.set);
  if (model.parameters.empty())
    throw InputError(fmt::format("{}: there is no free parameter", model.source.name));
  check_step_count(solver_settings(options), schedule);
  return schedule;
}

void append(std::vector<double>& values, const PointRows& rows) {
  values.insert(values.end(), rows.data(), rows.data() + rows.size());
}

}  // namespace

struct Density::Compiled {
  Compiled(const Problem& problem, const Options& options)
      : model(build_model({problem.model.name, problem.model.text}, options.set, read_array)),
        schedule(bind_for_density(model, required_data(problem), options)),
        device(choose_device(options.device, options.threads, {})),
        target(*device.backend, model, schedule, Coordinates::natural, options.solver) {
    target.solver = solver_settings(options);
    target.kernels().module();
  }

  Model model;
  Schedule schedule;
  ChosenDevice device;
  Target target;
  std::mutex evaluating;
};

Density::Density(const Problem& problem, const Options& options)
    : compiled_(std::make_shared<Compiled>(problem, options)) {}

std::vector<std::string> Density::parameters() const { return compiled_->model.parameter_names(); }

Densities Density::operator()(std::span<const double> points, bool with_gradients) const {
  Target& target = compiled_->target;
  const Index dimension = target.dimension();
  if (std::ssize(points) % dimension != 0)
    throw InputError(fmt::format("{} numbers do not make points of {} parameters", points.size(), dimension));
  const auto all = PointRows::Map(points.data(), std::ssize(points) / dimension, dimension);
  // A batch's partial sums stay within a CPU's cache, or a part of a GPU's memory.
  const Index room = target.backend().name() == "cpu" ? 1 << 15 : 1 << 27;
  const Index batch = round_up(
      std::max<Index>(32 * cpu_cores(),
                      room / (target.kernels().segments() * (2 * std::ssize(target.model().slots) + 4))),
      64);

  const std::scoped_lock lock(compiled_->evaluating);
  Densities result;
  for (Index first = 0; first < all.rows(); first += batch) {
    Points some =
        target.evaluate_by_either_method(all.middleRows(first, std::min(batch, all.rows() - first)),
                                         with_gradients ? Derivatives::gradient : Derivatives::none);
    for (Index k = 0; k < some.size(); ++k)
      if (!some.is_valid(k) && some.status(k) < kernel::undefined_density)
        some.cells.row(k).segment(some.layout().likelihood_gradient(0), dimension).setConstant(NAN);
    append(result.log_likelihood, some.log_likelihoods());
    append(result.log_prior, some.log_priors());
    if (!with_gradients) continue;
    append(result.likelihood_gradient, some.likelihood_gradients());
    append(result.prior_gradient, some.prior_gradients());
  }
  return result;
}

}  // namespace shoal
