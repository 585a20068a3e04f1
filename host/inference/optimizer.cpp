#include "host/inference/optimizer.hpp"

#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"
#include "host/graph/derivative.hpp"
#include "host/inference/climb.hpp"
#include "host/inference/network_search.hpp"
#include "host/inference/newton.hpp"
#include "host/inference/solver_check.hpp"
#include "host/inference/starts.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr Index starts_at_once = 64;
constexpr Index most_default_starts = 512;
constexpr Index enough_starts_at_best = 3;
constexpr int most_refinements = 12;
/// Optima this far below the best are listed as BFGS left them.
constexpr double far_below = 20;
constexpr double refining_rtol = 1e-10;

struct Optimum : Refined {
  Index starts = 1;
  bool holds_init = false;
};

class Optimizer {
 public:
  Optimizer(Target& target, const OptimizeOptions& options, kernel::Word seed)
      : target_(target),
        options_(options),
        landscape_(target, options.objective),
        streams_(seed),
        anchors_(anchors_around(target, options.init, streams_)) {}

  Matrix run(Run& run) {
    target_.solver.step_budget = first_step_budget;
    const Matrix prior = landscape_.unfold(
        first_points(target_, starts_at_once, anchors_, options_.init, streams_).positions());
    scales_ = landscape_.scales(prior);
    typical_ = Vector::NullaryExpr(prior.cols(), [&](Index i) { return quantile(prior.col(i), 0.5); });
    if (!target_.model().networks.empty()) return search_networks(prior, run);
    Index launched = 0;
    do {
      const Index count =
          options_.starts ? std::min<Index>(*options_.starts - launched, 1024) : starts_at_once;
      search(launched == 0 && count <= prior.rows() ? Matrix(prior.topRows(count))
                                                    : more_starts(prior, launched, count),
             launched == 0 && !options_.init.empty());
      launched += count;
    } while (options_.starts
                 ? launched < *options_.starts
                 : launched < most_default_starts && optima_.front().starts < enough_starts_at_best);
    // Where optima tie, one search from the user's start may have slid into another labelling.
    if (!options_.init.empty() && !options_.starts && has_tie()) {
      search((0.1 * prior).rowwise() + 0.9 * prior.row(0), false);
      launched += prior.rows();
    }
    if (!options_.init.empty()) prefer_nearest(prior.row(0));
    run.starts = launched;
    return report(run);
  }

 private:
  Matrix more_starts(const Matrix& prior, Index launched, Index count) {
    Matrix starts = landscape_.unfold(draw_prior(target_, count, anchors_, {}, streams_));
    if (launched == 0) starts.topRows(prior.rows()) = prior;
    return starts;
  }

  /// Short climbs pick the starts that are worth long ones. Only the best optimum is kept, since the others
  /// are
  /// mostly copies of it.
  Matrix search_networks(const Matrix& prior, Run& run) {
    const bool is_small = target_.dimension() <= largest_dense_dimension;
    run.starts = options_.starts.value_or(is_small ? starts_at_once : 8);
    std::vector<Summit> summits =
        search_weights(landscape_,
                       landscape_.fold(run.starts <= prior.rows() ? Matrix(prior.topRows(run.starts))
                                                                  : more_starts(prior, 0, run.starts)),
                       300, options_.progress);
    double gain = HUGE_VAL;
    for (int round = 0;
         round < 8 && gain > 1e-3 * (is_small ? 1 : static_cast<double>(target_.schedule().observations()));
         ++round) {
      const double before = summits.front().value;
      const Matrix best = Matrix::NullaryExpr(std::min<Index>(8, std::ssize(summits)), prior.cols(),
                                              [&](Index k, Index i) { return summits[k].place[i]; });
      summits = climb(landscape_, best, scales_, false, options_.progress, is_small ? 2000 : 500);
      gain = summits.front().value - before;
    }
    Optimum& best = optima_.emplace_back(Optimum{{summits.front().place, summits.front().value}});
    best.starts = std::ranges::count_if(
        summits, [&](const Summit& summit) { return summit.value > best.value - 0.01; });
    if (gain > 0.1 + 1e-3 * static_cast<double>(target_.schedule().observations()))
      run.problems.emplace_back(
          "No maximum was reached: the objective still rises, and may have none if the network can pass "
          "through every point. Use fewer units, a tighter prior, or 'shoal sample'.");
    run.notes.emplace_back(
        "A network has many optima, so this one has no standard errors. 'shoal sample' gives intervals.");
    return report(run);
  }

  bool has_tie() const {
    return optima_.size() > 1 && optima_[1].value > optima_[0].value - 1e-6 - 2 * optima_[0].noise;
  }

  /// The user's start breaks a tie, since it says which of several equivalent labellings is meant.
  void prefer_nearest(const Vector& init) {
    const Optimum& best = optima_.front();
    const auto ties_end = std::ranges::find_if(optima_, [&](const Optimum& other) {
      return other.standings.empty() ||
             other.value < best.value - 1e-12 - 2 * std::max(best.noise, other.noise);
    });
    const auto nearest = std::ranges::min_element(
        optima_.begin(), ties_end, {}, [&](const Optimum& optimum) { return (optimum.place - init).norm(); });
    if (nearest != ties_end) std::rotate(optima_.begin(), nearest, nearest + 1);
  }

  void search(const Matrix& starts, bool first_is_init) {
    std::vector<Summit> summits = climb(landscape_, starts, scales_, true, options_.progress);
    target_.allow_steps(std::isfinite(summits.front().value) ? summits.front().steps : 0);
    const auto is_init = [&](const Summit& summit) { return first_is_init && summit.start == 0; };
    std::stable_partition(summits.begin(), summits.end(), is_init);
    int refinements = 0;
    for (const Summit& summit : summits) {
      if (!std::isfinite(summit.value) || joins(summit.place, summit.value, 1e-3)) continue;
      const bool matters = optima_.empty() || summit.value > optima_.front().value - far_below;
      Optimum optimum{{summit.place, summit.value}, 1, is_init(summit)};
      if (matters && refinements++ < most_refinements) {
        static_cast<Refined&>(optimum) = refined(summit.place);
        if (!std::isfinite(optimum.value) || joins(optimum.place, optimum.value, 1e-6)) continue;
      } else if (!summit.has_converged) {
        continue;
      }
      const auto is_beaten = [&](const Optimum& other) {
        return optimum.value > other.value + 1e-12 + 2 * std::max(optimum.noise, other.noise) &&
               (!optimum.standings.empty() || other.standings.empty() || &other != &optima_.front());
      };
      optima_.insert(std::ranges::find_if(optima_, is_beaten), optimum);
    }
    if (optima_.empty())
      throw InputError(fmt::format("{}: no start led to an optimum. Give starting values with --init.",
                                   target_.model().source.name));
  }

  kernel::SolverSettings tight_solver() const {
    const kernel::SolverSettings& solver = target_.solver;
    const double factor = std::min(1.0, refining_rtol / solver.rtol);
    return {factor * solver.rtol, factor * solver.atol, 10 * solver.step_budget, solver.step_size};
  }

  Refined refined(const Vector& place) {
    if (options_.progress) options_.progress("refining", 0);
    const kernel::SolverSettings loose = std::exchange(target_.solver, tight_solver());
    Refined result = refine(landscape_, place, typical_, scales_);
    target_.solver = loose;
    return result;
  }

  /// A place belongs to a higher optimum if no valley lies between them, or if it is as high as one that lies
  /// on a ridge, which may be curved, or that is too low to be worth telling apart.
  bool joins(const Vector& place, double value, double slack) {
    const double solver_error = target_.model().states.empty() ? 0 : 3e3 * target_.solver.rtol;
    Optimum* nearest = nullptr;
    double least = HUGE_VAL;
    for (Optimum& optimum : optima_) {
      if (value > optimum.value + 2 * optimum.noise + 1e-12 +
                      (optimum.standings.empty() || slack > 1e-5 ? solver_error : 0))
        continue;
      const bool is_vague =
          optimum.standings.empty() || optimum.has(Refined::unidentified) || optimum.has(Refined::unsettled);
      const bool is_ridge = is_vague && value > optimum.value - slack - solver_error;
      const double distance = is_ridge ? 0 : (place - optimum.place).cwiseQuotient(scales_).norm();
      if (distance >= least) continue;
      least = distance;
      nearest = &optimum;
    }
    if (nearest == nullptr ||
        (least > 1e-6 &&
         !landscape_.stays_above(place, nearest->place, value - slack - solver_error - 2 * nearest->noise)))
      return false;
    ++nearest->starts;
    return true;
  }

  /// A parameter that is held at a bound gets the bound itself.
  Matrix parameters_at(const Optimum& optimum) const {
    const Matrix position = landscape_.fold(optimum.place.transpose());
    Matrix values = target_.parameters_at(position);
    for (Index i = 0; i < std::ssize(optimum.standings); ++i) {
      const Parameter& parameter = target_.model().parameters[i];
      const bool is_upper = parameter.upper && (!parameter.lower || optimum.place[i] > 0);
      if (optimum.standings[i] == Refined::at_bound)
        values(0, i) = target_.compute({is_upper ? parameter.upper : parameter.lower}, position)(0, 0);
    }
    return values;
  }

  /// The gradient is zero at an optimum, so the inverse Hessian changes coordinates as a covariance does.
  void add_estimates(const Optimum& best, const Matrix& parameters, Run& run) const {
    const Matrix position = landscape_.fold(best.place.transpose());
    Matrix values = target_.variables_at(position);
    values.leftCols(parameters.cols()) = parameters;
    const std::vector<Expr> positions = target_.model().graph->leaves(graph::Op::position, best.place.size());
    for (const Report& variable : target_.model().variables()) {
      const Index i = std::ssize(run.estimates);
      const bool is_parameter = i < parameters.size();
      if (best.standings.empty()) {
        run.estimates.push_back({variable.name, values(0, i)});
        continue;
      }
      Eigen::RowVectorXd slopes = target_.compute(jacobian({variable.value}, positions)[0], position)
                                      .cwiseProduct(landscape_.fold_slopes(best.place).transpose());
      const double size = (slopes.cwiseAbs() * best.blind.cwiseAbs()).norm();
      bool uses_bound = false;
      for (Index k = 0; k < slopes.size(); ++k)
        uses_bound = uses_bound || (best.standings[k] == Refined::at_bound && slopes[k] != 0);
      const bool has_error =
          !uses_bound && !best.has(Refined::unsettled) && !best.has(Refined::at_kink) &&
          (is_parameter ? best.standings[i] == Refined::determined
                        : (slopes * best.blind).norm() <= 1e-4 * std::max(size, (slopes * best.root).norm()));
      run.estimates.push_back({variable.name, values(0, i), has_error ? (slopes * best.root).norm() : NAN});
    }
  }

  void add_verdict(const Optimum& best, Run& run) const {
    const auto names = [&](const auto& test) {
      std::vector<std::string> list;
      for (Index i = 0; i < best.place.size(); ++i)
        if (test(i)) list.push_back(fmt::format("'{}'", run.estimates[i].variable));
      return fmt::to_string(fmt::join(list, ", "));
    };
    const auto standing = [&](Refined::Standing wanted) {
      return names([&](Index i) { return best.standings[i] == wanted; });
    };
    if (best.has(Refined::unsettled))
      run.problems.push_back(fmt::format(
          "No maximum was reached: the objective still rises as {} moves, and may have none. Bound that "
          "parameter, give starting values with --init, or use 'shoal sample'.",
          standing(Refined::unsettled)));
    if (best.has(Refined::unidentified))
      run.problems.push_back(fmt::format(
          "Not identified: {}. Other values fit as well as these, so they have no standard errors. Fix one "
          "with "
          "--set, give it an informative prior, or estimate only the combination that the data speak to.",
          standing(Refined::unidentified)));
    if (best.has(Refined::at_kink))
      run.notes.emplace_back("The objective has a corner at the optimum, so there are no standard errors.");
    if (best.has(Refined::at_bound))
      run.notes.push_back(
          fmt::format("At a bound, and so without a standard error: {}. The other errors take it as known.",
                      standing(Refined::at_bound)));
    const std::string vague = names([&](Index i) {
      return target_.model().parameters[i].is_bounded() && !std::isnan(run.estimates[i].std_error) &&
             best.root.row(i).norm() > 1;
    });
    if (!vague.empty())
      run.notes.push_back(
          fmt::format("Poorly determined, with a standard error that reaches past a bound: {}. 'shoal "
                      "sample' gives honest intervals.",
                      vague));
    if (has_tie())
      run.notes.emplace_back("Another optimum is as high as the best, so the estimates are not unique.");
    if (best.starts == 1 && run.starts > 1)
      (best.holds_init ? run.notes : run.problems)
          .push_back(
              fmt::format("Only 1 of {} starts reached the best optimum, so a better one may be missed. Try "
                          "more --starts, narrower priors, or --init.",
                          run.starts));
  }

  Matrix report(Run& run) {
    const Optimum& best = optima_.front();
    const std::vector<std::string> names = target_.model().parameter_names();
    for (const Optimum& optimum : optima_) {
      Mode& mode = run.modes.emplace_back(
          Mode{.weight = static_cast<double>(optimum.starts) / static_cast<double>(run.starts),
               .objective = optimum.value,
               .starts = optimum.starts});
      const Matrix values = parameters_at(optimum);
      for (Index i = 0; i < values.size(); ++i) mode.location.emplace_back(names[i], values(0, i));
    }
    Matrix parameters = parameters_at(best);
    add_estimates(best, parameters, run);
    if (!best.standings.empty()) add_verdict(best, run);
    target_.solver = tight_solver();
    const Matrix position = landscape_.fold(best.place.transpose());
    run.log_likelihood = target_.evaluate(position).log_likelihoods()[0];
    if (solver_error_matters(target_, position.replicate(2, 1), {}))
      run.problems.push_back(solver_error_problem(target_.solver));
    return parameters;
  }

  Target& target_;
  const OptimizeOptions& options_;
  Landscape landscape_;
  Streams streams_;
  Anchors anchors_;
  Vector scales_;
  Vector typical_;
  std::vector<Optimum> optima_;  ///< Highest first. Those that were not refined have no standings.
};

}  // namespace

void refuse_degenerate_optimum(const Model& model, Objective objective) {
  for (const Parameter& parameter : model.parameters) {
    const Law& prior = parameter.prior;
    for (std::size_t k = 0; k < prior.arguments.size(); ++k) {
      const std::string_view argument = prior.family->arguments[k].name;
      const bool is_scale = argument == "sd" || argument == "sdlog" || argument == "scale";
      const std::vector<Expr> parts = graph::reachable({prior.arguments[k]});
      for (const Parameter& scale : std::span(model.parameters).first(model.shared_slots))
        if (is_scale && std::ranges::binary_search(parts, scale.value) &&
            (prior.arguments[k] == scale.value ||
             (parameter.spread && scale.lower && scale.lower->known >= 0.0) ||
             scale.prior.family->name == "lkj") &&
            !(scale.lower && scale.lower->known > 0) &&
            (objective == Objective::mle ||
             (scale.prior.family->name != "lognormal" && scale.prior.family->name != "inv_gamma")))
          model.source.fail(
              parameter.prior_place,
              fmt::format(
                  "the optimum is degenerate while '{0}', which sets this prior's scale, is free; use "
                  "'shoal sample', or fix it with --set {0}=...",
                  scale.name.text));
    }
  }
}

Matrix find_optimum(Target& target, const OptimizeOptions& options, Run& run) {
  return Optimizer(target, options, run.seed).run(run);
}

}  // namespace shoal
