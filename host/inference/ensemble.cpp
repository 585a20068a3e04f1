#include "host/inference/ensemble.hpp"

#include <numbers>
#include <numeric>

#include "host/diagnostics/parallel.hpp"
#include "host/inference/streams.hpp"

namespace shoal {
namespace {

/// Numbers that the statistics of one stretch of rows may hold. More rows are done in several passes.
constexpr double most_kept_values = 5e7;
/// A CPU's batch stays in its cache, and a GPU's fills the card.
constexpr Index cpu_batch_values = 1 << 19;
constexpr Index gpu_batch_values = 1 << 26;

class Runner {
 public:
  Runner(Simulator& simulator, const EnsembleOptions& options)
      : simulator_(simulator),
        schedule_(simulator.schedule()),
        options_(options),
        sift_(simulator.backend().load(Bands::source)),
        ensemble_{{simulator.model(), options.extras}, options.trajectories} {}

  Ensemble run() && {
    choose_cells();
    const auto rows = static_cast<Index>(schedule_.rows());
    const double per_row = Bands::room(options_.trajectories) * static_cast<double>(layout().per_row + 1);
    const Index stretch = std::max<Index>(1, std::llround(most_kept_values / per_row));
    for (Index first = 0; first == 0 || first < rows; first += stretch)
      pass(first, std::min(first + stretch, rows));
    return std::move(ensemble_);
  }

 private:
  const OutputLayout& layout() const { return ensemble_.layout; }

  void want(Index output, const std::vector<Expr>& inputs, const std::vector<double>& applies = {}) {
    const std::vector<bool> lacking = schedule_.lacks_inputs(simulator_.model(), inputs);
    for (std::size_t row = 0; row < schedule_.rows(); ++row)
      if (!lacking[row] && (applies.empty() || applies[row] != 0))
        ensemble_.cells[layout().at(row, output)].emplace();
  }

  void choose_cells() {
    const Model& model = simulator_.model();
    ensemble_.cells.resize(layout().at(schedule_.rows(), 0));
    Index output = 0;
    for (; output < std::ssize(model.states); ++output)
      if (!model.states[output].name.empty()) want(output, {});
    for (const Report& report : model.reports)
      if (report.varies) want(output++, {report.value});
    for (std::size_t k = 0; k < model.observations.size() && options_.has_noise; ++k) {
      const std::vector<Expr>& arguments = model.observations[k].law.arguments;
      want(layout().draw(k), arguments, schedule_.scored[k].applies);
      if (options_.extras == kernel::with_moments)
        for (const Index moment : {layout().mean(k), layout().variance(k)})
          want(moment, arguments, schedule_.scored[k].applies);
      if (options_.extras == kernel::with_densities)
        for (const std::size_t row : schedule_.scored_rows(k))
          densities_.push_back(layout().at(row, layout().density(k)));
    }
    ensemble_.log_likelihood.resize(densities_.empty() ? 0 : options_.trajectories, std::ssize(densities_));
  }

  Index batch_size(Index values) const {
    const Index room = simulator_.backend().name() == "cpu" ? cpu_batch_values : gpu_batch_values;
    return round_up(std::clamp<Index>(room / (values + 8), 256, 1 << 18), 64);
  }

  /// All trajectories, over the rows from `first_row` up to `end_row`.
  void pass(Index first_row, Index end_row) {
    const Index offset = layout().at(first_row, 0);
    const Index values = layout().at(end_row, 0) - offset;
    std::vector<Index> wanted;
    for (Index k = 0; k < values; ++k)
      if (ensemble_.cells[offset + k]) wanted.push_back(k);
    const Index total = options_.trajectories;
    const Index variables = first_row == 0 ? std::ssize(simulator_.model().variables()) : 0;
    Bands bands(simulator_.backend(), wanted, total);
    Bands of_variables(simulator_.backend(), spread_indices(variables, variables), total);

    for (Index done = 0; done < total;) {
      const Index end = Bands::end_of_round(done, total);
      const Index size =
          std::min(batch_size(values + std::ssize(simulator_.model().variables())), end - done);
      const Simulator::Batch batch = simulator_.make_batch(size, first_row, end_row, options_.extras);
      for (Index count = 0; done < end; done += count) {
        options_.progress("simulating",
                          static_cast<double>(first_row * total + (end_row - first_row) * done) /
                              static_cast<double>(total * std::max<Index>(1, std::ssize(schedule_.elapsed))));
        count = std::min(size, end - done);
        const Vector statuses = simulator_.run(batch, options_.origin, done, count);
        for (const double status : statuses)
          if (static_cast<kernel::Status>(status) != kernel::ok)
            ++ensemble_.failures[static_cast<kernel::Status>(status)];
        batch.outputs.exchange();
        batch.variables.exchange();
        bands.add(batch.outputs, count, *sift_);
        of_variables.add(batch.variables, count, *sift_);
        if (!densities_.empty()) keep_densities(batch.outputs.download(), offset, done, count);
      }
    }
    for (std::size_t k = 0; k < wanted.size(); ++k) ensemble_.cells[offset + wanted[k]] = bands.spreads()[k];
    if (first_row == 0) ensemble_.variables = of_variables.spreads();
  }

  void keep_densities(const Matrix& outputs, Index offset, Index first, Index count) {
    in_stretches(std::ssize(densities_), count, [&](Index from, Index some) {
      for (Index k = from; k < from + some; ++k)
        if (const Index column = densities_[k] - offset; column >= 0 && column < outputs.cols())
          ensemble_.log_likelihood.col(k).segment(first, count) = outputs.col(column).head(count);
    });
  }

  Simulator& simulator_;
  const Schedule& schedule_;
  const EnsembleOptions& options_;
  std::shared_ptr<Module> sift_;
  Ensemble ensemble_;
  std::vector<Index> densities_;  ///< The cell behind each column of the log-likelihood.
};

}  // namespace

Index Ensemble::failed() const {
  return std::accumulate(failures.begin(), failures.end(), Index{0},
                         [](Index sum, const auto& cause) { return sum + cause.second; });
}

Ensemble run_ensemble(Simulator& simulator, const EnsembleOptions& options) {
  return Runner(simulator, options).run();
}

std::vector<std::string> band_names(const Model& model) {
  std::vector<std::string> names;
  for (const State& state : model.states) names.push_back(state.name);
  for (const Report& report : model.reports)
    if (report.varies) names.push_back(report.name);
  for (const Observation& observation : model.observations) names.push_back("obs." + observation.name);
  return names;
}

std::vector<Index> interleaved(Index draws, Index count) {
  auto stride = static_cast<Index>(static_cast<double>(draws) / std::numbers::phi);
  while (std::gcd(stride, draws) != 1) ++stride;
  std::vector<Index> order(std::min(draws, count));
  for (Index k = 0; k < std::ssize(order); ++k) order[k] = k * stride % draws;
  return order;
}

}  // namespace shoal
