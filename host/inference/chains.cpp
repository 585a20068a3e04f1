#include "host/inference/chains.hpp"

#include <algorithm>
#include <utility>

namespace shoal {
namespace {

/// Enough launches at a time that threads rarely wait for each other.
constexpr std::size_t launches_in_flight = 512;

std::vector<double> wall_table(const Model& model) {
  std::vector<double> table;
  for (const Parameter& parameter : model.parameters)
    table.insert(table.end(), {parameter.walls.lower, parameter.walls.upper});
  if (std::ranges::all_of(table, [](double wall) { return std::isinf(wall); })) table.clear();
  return table;
}

template <class T>
kernel::Span<T> refill(Backend& backend, Buffer<T>& buffer, const std::vector<T>& values) {
  if (buffer.span.size() != std::ssize(values)) buffer = backend.allocate<T>(std::ssize(values));
  backend.upload<T>(buffer.span, values);
  return buffer.span;
}

}  // namespace

SamplerKernels::SamplerKernels(Backend& backend, Method chosen)
    : method(chosen), module(backend.load(source(chosen))) {}

std::string SamplerKernels::source(Method method) {
  const std::string common = "#include \"kernels/samplers/entries.hpp\"\n";
  return method == Method::nuts ? common + "#include \"kernels/samplers/nuts.hpp\"\n" : common;
}

Chains::Chains(Target& target, const SamplerKernels& kernels, Streams& streams, const Points& start)
    : target_(target),
      backend_(target.backend()),
      kernels_(kernels),
      streams_(streams),
      current_(backend_, start.layout().rows(), start.size()),
      proposal_(backend_, start.layout().rows(), start.size()),
      scratch_(backend_, kernel::scratch_scalars + kernel::scratch_vectors * target.dimension(),
               start.size()),
      tallies_(backend_, kernel::tally_rows, start.size()),
      workspace_(target.make_workspace(start.size())),
      walls_(backend_.copy_of(wall_table(target.model()))),
      arguments_{.grid = {round_up(start.size(), backend_.width())},
                 .layout = start.layout(),
                 .current = current_.view(),
                 .proposal = proposal_.view(),
                 .scratch = scratch_.view(),
                 .tallies = tallies_.view(),
                 .walls = walls_.span,
                 .seed = streams.seed(),
                 .uses_gradient = uses_gradient() ? 1 : 0} {
  current_.upload(start.cells);
  proposal_.upload(start.cells);
  scratch_.clear();
  tallies_.clear();
}

void Chains::tune(const Tuning& tuning) {
  std::vector<double> table{tuning.temperature, tuning.step_size};
  for (const Vector* part : {&tuning.anchors.centre, &tuning.anchors.precision})
    table.insert(table.end(), part->begin(), part->end());
  arguments_.tuning = refill(backend_, tuning_, table);
  arguments_.metric = {refill(backend_, row_starts_, tuning.metric.row_starts()),
                       refill(backend_, metric_entries_, tuning.metric.entries()), tuning.metric.border()};
  arguments_.components = refill(backend_, components_, tuning.jumps.table());
  leapfrogs_ = tuning.leapfrogs;
  long_leapfrogs_ = std::max(tuning.leapfrogs, tuning.long_leapfrogs);
  jumps_ = tuning.jumps.empty() ? 0 : tuning.jumps_per_iteration;
  moves_ = tuning.moves;
}

void Chains::add_leapfrog(std::vector<Launch>& launches) const {
  launches.emplace_back(kernels_.drift, arguments_);
  target_.add_launches(launches, proposal_, workspace_, derivatives());
  launches.emplace_back(kernels_.kick, arguments_);
}

void Chains::add_iteration(std::vector<Launch>& launches) {
  for (Index jump = 0; jump < jumps_; ++jump) {
    arguments_.iteration = streams_.take();
    launches.emplace_back(kernels_.propose_jump, arguments_);
    target_.add_launches(launches, proposal_, workspace_, derivatives());
    launches.emplace_back(kernels_.decide_jump, arguments_);
  }
  for (Index move = 0; move < moves_; ++move) {
    arguments_.iteration = streams_.take();
    launches.emplace_back(kernels_.start, arguments_);
    const double length = lengths_used_ % moves_per_long_move == 0 ? long_leapfrogs_ : leapfrogs_;
    // Golden-ratio steps spread the lengths more evenly than chance would.
    const double jitter = 0.5 + std::fmod(0.6180339887498949 * static_cast<double>(lengths_used_++), 1);
    for (Index step = uses_gradient() ? std::max(1L, std::lround(jitter * length)) : 1; step > 0; --step)
      add_leapfrog(launches);
    launches.emplace_back(kernels_.accept, arguments_);
  }
}

void Chains::iterate() {
  std::vector<Launch> launches;
  add_iteration(launches);
  backend_.run_share(launches);
}

Matrix Chains::sample(Index draws, Index thinning) {
  const DeviceRows saved(backend_, draws * (kernel::draw_position + target_.dimension()), size());
  arguments_.draws = saved.view();
  if (kernels_.method == Method::nuts) {
    arguments_.thinning = thinning;
    run_nuts(draws * thinning);
    return saved.download();
  }
  std::vector<Launch> launches;
  for (Index iteration = 1; iteration <= draws * thinning; ++iteration) {
    add_iteration(launches);
    arguments_.draw = iteration / thinning - 1;
    if (iteration % thinning == 0) launches.emplace_back(kernels_.save, arguments_);
    if (launches.size() > launches_in_flight || iteration == draws * thinning)
      backend_.run_share(std::exchange(launches, {}));
  }
  return saved.download();
}

void Chains::run_nuts(Index iterations) {
  const DeviceRows tree(
      backend_, kernel::tree_scalars + kernel::tree_vectors * target_.dimension() + arguments_.layout.rows(),
      size());
  tree.clear();
  arguments_.tree = tree.view();
  arguments_.draw = iterations;
  arguments_.iteration = streams_.take(iterations);
  std::vector<Launch> launches;
  for (int step = 0; step < 32; ++step) {
    launches.emplace_back(kernels_.nuts, arguments_);
    target_.add_launches(launches, proposal_, workspace_, derivatives());
  }
  while (tree.sums(kernel::tree_iteration, 1)[0] < static_cast<double>(iterations * size()))
    backend_.run_share(launches);
}

void Chains::probe(const std::function<bool(const Matrix&, const Vector&)>& goes_on) {
  arguments_.iteration = streams_.take();
  std::vector<Launch> launches{{kernels_.start, arguments_}};
  do {
    add_leapfrog(launches);
    backend_.run_share(std::exchange(launches, {}));
  } while (
      goes_on(proposal_.download(0, target_.dimension()), scratch_.download(kernel::scratch_acceptance, 1)));
}

Tallies Chains::take_tallies() {
  Tallies tallies;
  std::ranges::copy(tallies_.sums(0, kernel::tally_rows), tallies.sums.begin());
  tallies_.clear();
  (uses_gradient() ? target_.gradient_count : target_.value_count) += tallies[kernel::tally_evaluations];
  return tallies;
}

}  // namespace shoal
