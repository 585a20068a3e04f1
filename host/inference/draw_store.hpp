// Draws as they stream in from a device. The first stay in memory and the rest go to a temporary file, so a
// run's memory does not grow with its length.
#pragma once

#include <cstdio>
#include <functional>

#include "host/diagnostics/summary.hpp"
#include "host/inference/device_rows.hpp"

namespace shoal {

/// A table with a row for each draw, chain after chain.
class DrawStore {
 public:
  /// How many numbers to take out, or to put in, at a time.
  static constexpr Index values_at_once = 1 << 22;

  DrawStore() = default;
  DrawStore(Matrix draws, Index chains) { append(std::move(draws), chains); }

  /// Makes each chain longer. `piece` has the new draws, chain after chain.
  void append(Matrix piece, Index chains);

  DrawShape shape() const { return shape_; }
  Index width() const { return width_; }
  Matrix columns(const std::vector<Index>& wanted) const;
  Vector column(Index wanted) const { return columns({wanted}); }
  /// Their first `count` columns, or all.
  Matrix rows(const std::vector<Index>& wanted, Index count = -1) const;
  /// At most `count` rows, evenly spread.
  Matrix some(Index count) const;
  Matrix all() const { return some(shape_.size()); }
  std::vector<VariableSummary> summarize(Backend& backend) const;

  template <class Archive>
  void serialize(Archive& archive) {
    std::size_t count = pieces_.size();
    Index chains = shape_.chains;
    archive(count, chains);
    if (Archive::is_loading::value) *this = {};
    for (std::size_t k = 0; k < count; ++k) {
      Matrix piece = Archive::is_loading::value ? Matrix() : read(pieces_[k], 0, width_);
      archive(piece);
      if (Archive::is_loading::value) append(std::move(piece), chains);
    }
  }

 private:
  struct Piece {
    Index draws = 0;  ///< Of each chain.
    Matrix values;    ///< Empty if they are in the file, from `offset` on.
    Index offset = 0;
  };
  /// Some neighbouring columns of a piece.
  Matrix read(const Piece& piece, Index first, Index count) const;

  DrawShape shape_;
  Index width_ = 0;
  std::vector<Piece> pieces_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  Index written_ = 0;
};

}  // namespace shoal
