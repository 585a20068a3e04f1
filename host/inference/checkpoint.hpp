// Lets a long run stop and go on. Each function on the way down names the variables that it would need again,
// and the loops say where all of those are consistent. To resume, the same functions are entered with those
// variables restored, which leads back to the same place.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <filesystem>
#include <fstream>
#include <optional>

#include "host/inference/device_rows.hpp"
#include "host/support/stopwatch.hpp"

namespace cereal {

template <class Archive, int Columns>
void serialize(Archive& archive, Eigen::Matrix<double, Eigen::Dynamic, Columns>& matrix) {
  Eigen::Index rows = matrix.rows();
  Eigen::Index columns = matrix.cols();
  archive(rows, columns);
  matrix.resize(rows, columns);
  archive(binary_data(matrix.data(), matrix.size() * sizeof(double)));
}

}  // namespace cereal

namespace shoal {

class Checkpoint {
 public:
  /// To be raised with any change to what is kept.
  static constexpr int layout = 1;

  struct Settings {
    std::filesystem::path file;  ///< Without one, nothing is saved.
    std::string job;             ///< Stands for all that the result depends on, but for the seed.
    double seconds = 0;          ///< The least time between saves.
    std::function<bool()> should_stop;
    bool is_shared = false;  ///< By all ranks, which then reach each place together.
  };

  Checkpoint() = default;
  explicit Checkpoint(Settings settings) : settings_(std::move(settings)) {}

  /// Begins to resume, if there is a file. Throws InputError if it is damaged, or of another job or seed than
  /// any `given`.
  void open(std::optional<kernel::Word> given);
  /// Whether the place where the file was saved has yet to be reached.
  bool is_resuming() const { return source_.is_open(); }

  /// Saves `state` with every checkpoint for as long as the result lives, and restores it now if resuming.
  template <class... State>
  [[nodiscard]] std::shared_ptr<void> keep(State&... state) {
    return add({[&](cereal::BinaryOutputArchive& archive) { archive(state...); },
                [&](cereal::BinaryInputArchive& archive) { archive(state...); }});
  }

  /// Saves if it is time to. Throws Stopped, after saving, if the run has been asked to stop.
  void reached();
  /// Throws Stopped if the run has been asked to stop, where nothing new can be saved.
  void allow_stop() const;
  /// Removes the file, if it is this job's.
  void finish() const;
  /// Whether any rank that shares the checkpoint says yes.
  bool any_rank(bool yes) const;

  kernel::Word seed = 0;

 private:
  struct Part {
    std::function<void(cereal::BinaryOutputArchive&)> save;
    std::function<void(cereal::BinaryInputArchive&)> load;
  };
  std::shared_ptr<void> add(Part part);
  void save();

  Settings settings_;
  std::vector<Part> parts_;
  std::ifstream source_;
  std::streampos first_part_;
  bool is_own_ = false;  ///< Whether this run wrote the file, or resumed from it.
  Stopwatch since_saved_;
  double seconds_to_save_ = 0;
};

}  // namespace shoal
