// A population of chains on a device. Their state stays there; the host sends tuning and reads statistics.
#pragma once

#include <array>

#include "host/inference/metric.hpp"
#include "host/inference/mixture.hpp"
#include "host/inference/starts.hpp"
#include "kernels/samplers/arguments.hpp"

namespace shoal {

class Checkpoint;

/// The model-free kernels of a method.
struct SamplerKernels {
  SamplerKernels(Backend& backend, Method chosen);
  static std::string source(Method method);

  Method method;
  std::shared_ptr<Module> module;
  const void* start = module->kernel("shoal_hmc_start");
  const void* drift = module->kernel("shoal_hmc_drift");
  const void* kick = module->kernel("shoal_hmc_kick");
  const void* accept = module->kernel("shoal_hmc_accept");
  const void* propose_jump = module->kernel("shoal_jump_propose");
  const void* decide_jump = module->kernel("shoal_jump_decide");
  const void* save = module->kernel("shoal_save_draw");
  const void* nuts = method == Method::nuts ? module->kernel("shoal_nuts_advance") : nullptr;
};

constexpr Index moves_per_long_move = 4;

/// What all chains share. An iteration is its jumps, if there is a proposal, and then its moves.
struct Tuning {
  Metric metric;
  Anchors anchors;
  Mixture jumps;
  double temperature = 1;  ///< The power of the likelihood.
  double step_size = 1;
  double leapfrogs = 1;  ///< On average; each move's own number is within half of it.
  /// One move in `moves_per_long_move` is long enough to cross the posterior. Where jumps do most of the
  /// mixing, these are what reach the parts that the jump proposal lacks.
  double long_leapfrogs = 1;
  Index jumps_per_iteration = 1;
  Index moves = 1;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(metric, anchors.centre, anchors.precision, jumps, temperature, step_size, leapfrogs,
            long_leapfrogs, jumps_per_iteration, moves);
  }
};

/// Sums over all chains of each kernel::TallyRow.
struct Tallies {
  std::array<double, kernel::tally_rows> sums{};

  double operator[](kernel::TallyRow row) const { return sums[row]; }
  double per_move(kernel::TallyRow row) const { return sums[row] / sums[kernel::tally_moves]; }
  double jump_acceptance() const {
    return sums[kernel::tally_jump_acceptance] / std::max(1.0, sums[kernel::tally_jumps]);
  }
};

class Chains {
 public:
  Chains(Target& target, const SamplerKernels& kernels, Streams& streams, const Points& start);

  Target& target() const { return target_; }
  Index size() const { return current_.chains(); }
  bool uses_gradient() const { return kernels_.method != Method::mh; }
  Points points() const { return {current_.download()}; }
  void set_points(const Points& points) { current_.upload(points.cells); }

  void tune(const Tuning& tuning);

  /// One iteration of HMC or the random walk, whatever the method.
  void iterate();

  /// `draws` draws of the chosen method, `thinning` iterations apart. Each chain's are side by side in a row
  /// of the result, as kernel::DrawRow lays them out.
  Matrix sample(Index draws, Index thinning);

  /// Follows one trajectory without accepting it. After each leapfrog step, `goes_on` is given the positions
  /// and the chance that each would be accepted.
  void probe(const std::function<bool(const Matrix& positions, const Vector& acceptance)>& goes_on);

  /// What has been counted since the last call.
  Tallies take_tallies();

  /// All but the tuning.
  template <class Archive>
  void serialize(Archive& archive) {
    for (const DeviceRows* rows : {&current_, &scratch_, &tallies_}) {
      Matrix values = Archive::is_loading::value ? Matrix()
                      : rows == &scratch_        ? rows->download(0, kernel::scratch_scalars)
                                                 : rows->download();
      archive(values);
      if (Archive::is_loading::value) rows->upload(values);
    }
    archive(lengths_used_);
  }

 private:
  Derivatives derivatives() const { return uses_gradient() ? Derivatives::gradient : Derivatives::none; }
  void add_leapfrog(std::vector<Launch>& launches) const;
  void add_iteration(std::vector<Launch>& launches);
  void run_nuts(Index iterations);

  Target& target_;
  Backend& backend_;
  const SamplerKernels& kernels_;
  Streams& streams_;
  DeviceRows current_;
  DeviceRows proposal_;
  DeviceRows scratch_;
  DeviceRows tallies_;
  DeviceRows workspace_;
  Buffer<double> walls_;
  Buffer<Index> row_starts_;
  Buffer<double> metric_entries_;
  Buffer<double> tuning_;
  Buffer<double> components_;
  kernel::ChainArguments arguments_;
  double leapfrogs_ = 1;
  double long_leapfrogs_ = 1;
  Index jumps_ = 0;
  Index moves_ = 1;
  Index lengths_used_ = 0;
};

}  // namespace shoal
