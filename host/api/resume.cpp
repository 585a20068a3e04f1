// What makes two runs the same job, and where its checkpoint lies.
#include <fmt/format.h>
#include <xxhash.h>

#include "host/api/setup.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/output/run_folder.hpp"
#include "host/output/saved_run.hpp"

namespace shoal {

std::optional<Run> Work::prepare_checkpoint(const SampleOptions& sampling, int replicates) {
  if (std::isinf(sampling.checkpoint_seconds) && !sampling.resume) return std::nullopt;
  keeps_checkpoint_ = true;
  const bool is_batch = replicates > 0 || !sampling.by.empty();
  std::string job = fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}\n{}", Checkpoint::layout,
                                name_of(run.command), name_of(sampling.method), sampling.chains.value_or(0),
                                sampling.ess, sampling.draws.value_or(0), fmt::join(sampling.by, ","),
                                replicates, name_of(options.solver), name_of(options.gradient), solver.rtol,
                                solver.atol, solver.step_size, is_batch ? team().size : 1, model.source.text);
  for (const NamedValues* values : {&options.set, &sampling.init})
    for (const auto& [name, value] : *values)
      job += fmt::format("\n{} {} {}", values == &options.set, name, value);
  for (const auto& [name, text] : model.files) job += text;
  const std::string_view rows = data ? std::string_view(data->text) : "";
  details.job = fmt::format(
      "{:016x}", XXH3_64bits_withSeed(rows.data(), rows.size(), XXH3_64bits(job.data(), job.size())));

  const std::string rank = is_batch && team().size > 1 ? fmt::format(".{}", team().rank) : "";
  checkpoint = std::make_shared<Checkpoint>(
      Checkpoint::Settings{resolved_folder(folder_).string() + rank + ".checkpoint", details.job,
                           sampling.checkpoint_seconds, sampling.should_stop, !is_batch});
  if (sampling.resume) {
    checkpoint->open(options.seed);
    // Each rank of a batch has a file of its own, or none yet.
    std::array<kernel::Word, 2> found{checkpoint->seed, checkpoint->is_resuming() ? 1U : 0U};
    team().merge(found);
    if (found[1] != 0) run.seed = found[0];
    if (found[1] == 0 && job_of_run(folder_) == details.job)
      if (Run done = read_saved_run(folder_).run;
          options.seed.value_or(done.seed) == done.seed && (!options.csv || exists(folder_ / "draws.csv")))
        return done;
  }
  checkpoint->seed = run.seed;
  return std::nullopt;
}

}  // namespace shoal
