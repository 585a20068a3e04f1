#include "host/api/batch.hpp"

#include <nlohmann/json.hpp>

#include <atomic>
#include <future>
#include <utility>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/shared_device.hpp"
#include "host/inference/checkpoint.hpp"
#include "shoal/error.hpp"

namespace shoal {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VariableSummary, variable, mean, sd, mcse_mean, q5, q50, q95, ess_bulk,
                                   ess_tail, rhat)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointEstimate, variable, estimate, std_error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve::Point, row, time, mean, sd, q5, q50, q95, series)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve, variable, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SeriesLabels, columns, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Estimate, value, standard_error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cost, gradients, values, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Element, array, dimensions, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FitRecord, number, summary, estimates, bands, series, problems, is_refused,
                                   log_evidence, warmup, sampling, elements, values, plots)

namespace {

constexpr int fits_on_a_gpu = 128;

void fit_one(const Work& whole, Backend& backend, const std::function<void(Work&, FitRecord&)>& fit,
             FitRecord& record) {
  try {
    Work part(whole, backend);
    fit(part, record);
    record.problems = part.run.problems;
    record.log_evidence = part.run.log_evidence.value_or(Estimate{});
    record.warmup = part.details.warmup;
    record.sampling = part.details.sampling;
  } catch (const InputError& error) {
    record = {.number = record.number, .problems = {error.what()}, .is_refused = true};
  }
}

/// The fits that have ended, as a checkpoint keeps them.
struct Finished {
  std::vector<FitRecord> records;

  template <class Archive>
  void serialize(Archive& archive) {
    std::size_t count = records.size();
    archive(count);
    records.resize(count);
    for (FitRecord& record : records) {
      std::string bytes;
      nlohmann::json::to_cbor(record, bytes);
      archive(bytes);
      if (Archive::is_loading::value) nlohmann::json::from_cbor(bytes).get_to(record);
    }
  }
};

std::vector<FitRecord> gathered(std::vector<FitRecord> records) {
  if (team().size > 1) {
    std::string message;
    nlohmann::json::to_cbor(std::exchange(records, {}), message);
    for (const std::string& part : team().gather(message))
      for (const nlohmann::json& record : nlohmann::json::from_cbor(part))
        records.push_back(record.get<FitRecord>());
  }
  std::ranges::sort(records, {}, &FitRecord::number);
  return records;
}

}  // namespace

/// A fit is too small to gain much from several threads, so on a CPU each thread takes whole fits. On a
/// GPU, many threads that mostly wait do, and share their launches.
std::vector<FitRecord> fit_each(Work& whole, std::size_t count,
                                const std::function<void(Work&, FitRecord&)>& fit) {
  Backend& device = whole.open_device(1, 0, 0);
  device.team = nullptr;
  Finished finished;
  const auto kept = whole.checkpoint->keep(finished);
  whole.checkpoint->reached();
  std::vector<bool> is_done(count);
  for (const FitRecord& record : finished.records) is_done.at(record.number) = true;
  std::vector<FitRecord> records;
  for (std::size_t number = team().rank; number < count; number += team().size)
    if (!is_done[number]) records.push_back({number});
  const bool is_cpu = device.name() == "cpu";
  const int threads = whole.options.threads > 0 ? whole.options.threads : cpu_cores();
  const int workers = std::clamp(static_cast<int>(records.size()), 1, is_cpu ? threads : fits_on_a_gpu);
  SharedDevice shared(device);
  std::atomic<std::size_t> next = 0;
  std::mutex finishing;
  const auto work = [&](bool reports) {
    const std::unique_ptr<Backend> own = is_cpu ? make_cpu_backend({threads / workers}) : shared.join();
    try {
      for (std::size_t k = next++; k < records.size(); k = next++) {
        if (reports)
          whole.options.progress("fitting", static_cast<double>(k) / static_cast<double>(records.size()));
        fit_one(whole, *own, fit, records[k]);
        const std::scoped_lock lock(finishing);
        finished.records.push_back(std::move(records[k]));
        whole.checkpoint->reached();
      }
    } catch (...) {
      next = records.size();
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int worker = 1; worker < workers; ++worker)
    others.push_back(std::async(std::launch::async, work, false));
  work(true);
  for (std::future<void>& other : others) other.get();

  records = gathered(std::move(finished.records));
  if (team().rank > 0) whole.checkpoint->finish();
  // A mistake that every fit shares is the whole run's.
  if (!records.empty() && std::ranges::all_of(records, &FitRecord::is_refused))
    throw InputError(records.front().problems.front());
  for (const FitRecord& record : records) {
    whole.details.warmup += record.warmup;
    whole.details.sampling += record.sampling;
  }
  return records;
}

}  // namespace shoal
