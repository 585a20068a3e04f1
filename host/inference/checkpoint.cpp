#include "host/inference/checkpoint.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <utility>

#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

/// Saving may take this share of a run's time.
constexpr double most_time_saving = 0.03;
/// The file begins with its checksum and its job, in hexadecimal.
constexpr std::streamsize digits = 16;

std::string checksum(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string block(1 << 20, '\0');
  XXH64_hash_t hash = 0;
  for (file.seekg(digits); file.read(block.data(), std::ssize(block)).gcount() > 0;)
    hash = XXH3_64bits_withSeed(block.data(), file.gcount(), hash);
  return fmt::format("{:016x}", hash);
}

std::string read_digits(std::istream& file) {
  std::string text(digits, '\0');
  file.read(text.data(), digits);
  return text;
}

}  // namespace

void Checkpoint::open(std::optional<kernel::Word> given) {
  source_.open(settings_.file, std::ios::binary);
  if (any_rank(!is_resuming())) return source_.close();
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("--resume: {} {}. Without --resume the run starts afresh",
                                 settings_.file.string(), cause));
  };
  if (read_digits(source_) != checksum(settings_.file)) refuse("is damaged");
  if (read_digits(source_) != settings_.job)
    refuse("is of another model, data set, choice of options or release of Shoal");
  cereal::BinaryInputArchive{source_}(seed);
  if (given && given != seed) refuse(fmt::format("has the seed {}", seed));
  first_part_ = source_.tellg();
  is_own_ = true;
}

std::shared_ptr<void> Checkpoint::add(Part part) {
  if (is_resuming()) {
    cereal::BinaryInputArchive archive(source_);
    part.load(archive);
  }
  parts_.push_back(std::move(part));
  return {nullptr, [this](void*) { parts_.pop_back(); }};
}

bool Checkpoint::any_rank(bool yes) const {
  kernel::Word word = yes ? 1 : 0;
  if (settings_.is_shared) team().merge({&word, 1});
  return word != 0;
}

void Checkpoint::reached() {
  if (settings_.file.empty()) return;
  if (is_resuming()) {
    // The way here may have changed what was restored first.
    cereal::BinaryInputArchive archive(source_.seekg(first_part_));
    for (const Part& part : parts_) part.load(archive);
    source_.close();
    since_saved_ = {};
  }
  const bool stops = any_rank(settings_.should_stop && settings_.should_stop());
  const double wait =
      settings_.seconds > 0 ? std::max(settings_.seconds, seconds_to_save_ / most_time_saving) : 0;
  if (stops || any_rank(since_saved_.seconds() >= wait)) save();
  if (stops)
    throw Stopped(fmt::format("Stopped, and saved in {}. To go on, repeat the command with --resume.",
                              settings_.file.string()));
}

void Checkpoint::allow_stop() const {
  if (team().size == 1 && settings_.should_stop && settings_.should_stop())
    throw Stopped("Stopped during the search for modes, which --resume begins again.");
}

/// Every rank gathers the chains, but one writes them.
void Checkpoint::save() {
  const Stopwatch stopwatch;
  const auto write = [&](const std::filesystem::path& path) {
    std::ofstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    cereal::BinaryOutputArchive archive(file << std::string(digits, '0') << settings_.job);
    archive(seed);
    for (const Part& part : parts_) part.save(archive);
    file.flush();
    if (is_regular_file(path)) file.seekp(0) << checksum(path) << std::flush;
  };
  if (settings_.is_shared && team().rank > 0) return write("/dev/null");
  create_directories(settings_.file.parent_path());
  const ScratchFolder scratch(partial_prefix(settings_.file) += settings_.job);
  try {
    write(scratch.path() / "new");
  } catch (const std::runtime_error&) {
    throw Error(
        fmt::format("{}: cannot write: {}", settings_.file.string(), std::generic_category().message(errno)));
  }
  flush_to_disk(scratch.path() / "new");
  // Forgetting --resume must not cost the work that is saved there.
  if (!std::exchange(is_own_, true) && exists(settings_.file))
    rename(settings_.file, settings_.file.string() + ".earlier");
  rename(scratch.path() / "new", settings_.file);
  seconds_to_save_ = stopwatch.seconds();
  since_saved_ = {};
}

void Checkpoint::finish() const {
  if (settings_.file.empty()) return;
  std::error_code ignored;
  for (const std::string& path : {settings_.file.string(), settings_.file.string() + ".earlier"})
    if (std::ifstream file(path, std::ios::binary); read_digits(file.seekg(digits)) == settings_.job)
      std::filesystem::remove(path, ignored);
  // What a kill left of a checkpoint that was being written.
  const std::string litter = partial_prefix(settings_.file).string() + settings_.job;
  for (const std::filesystem::path& entry :
       std::filesystem::directory_iterator(settings_.file.parent_path(), ignored))
    if (entry.string().starts_with(litter)) remove_all(entry, ignored);
}

}  // namespace shoal
