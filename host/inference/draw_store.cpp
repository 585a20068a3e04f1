#include "host/inference/draw_store.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <numeric>

#include "host/diagnostics/parallel.hpp"
#include "host/inference/streams.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr Index most_values_in_memory = 2 * DrawStore::values_at_once;

void require_disk(bool has_worked) {
  if (!has_worked)
    throw Error(fmt::format("cannot keep the draws in {}: {}; set TMPDIR to a folder with more room",
                            std::filesystem::temp_directory_path().string(),
                            std::generic_category().message(errno)));
}

}  // namespace

void DrawStore::append(Matrix piece, Index chains) {
  width_ = piece.cols();
  shape_ = {chains, shape_.draws + piece.rows() / chains};
  Piece& added = pieces_.emplace_back(Piece{piece.rows() / chains, {}, written_});
  if (shape_.size() * width_ <= most_values_in_memory) {
    added.values = std::move(piece);
    return;
  }
  // The file has no name once its folder is gone, so even a killed run leaves nothing behind.
  if (!file_)
    file_.reset(std::fopen(
        (ScratchFolder(std::filesystem::temp_directory_path() / "shoal-").path() / "draws").c_str(), "w+e"));
  require_disk(
      file_ &&
      std::cmp_equal(std::fwrite(piece.data(), sizeof(double), piece.size(), file_.get()), piece.size()) &&
      std::fflush(file_.get()) == 0);
  written_ += piece.size();
}

Matrix DrawStore::read(const Piece& piece, Index first, Index count) const {
  if (piece.values.size() > 0) return piece.values.middleCols(first, count);
  Matrix values(shape_.chains * piece.draws, count);
  constexpr Index bytes = sizeof(double);
  require_disk(pread(fileno(file_.get()), values.data(), bytes * values.size(),
                     bytes * (piece.offset + first * values.rows())) == bytes * values.size());
  return values;
}

Matrix DrawStore::columns(const std::vector<Index>& wanted) const {
  Matrix result(shape_.size(), std::ssize(wanted));
  tbb::parallel_for(Index{0}, Index{result.cols()}, [&](Index k) {
    for (Index done = 0; const Piece& piece : pieces_) {
      Matrix::Map(result.col(k).data(), shape_.draws, shape_.chains).middleRows(done, piece.draws) =
          read(piece, wanted[k], 1).reshaped(piece.draws, shape_.chains);
      done += piece.draws;
    }
  });
  return result;
}

Matrix DrawStore::rows(const std::vector<Index>& wanted, Index count) const {
  Matrix result(std::ssize(wanted), count < 0 ? width_ : count);
  for (Index done = 0; const Piece& piece : pieces_) {
    std::vector<Index> from;
    std::vector<Index> to;
    for (Index k = 0; k < result.rows(); ++k) {
      const Index draw = wanted[k] % shape_.draws - done;
      if (draw < 0 || draw >= piece.draws) continue;
      from.push_back(wanted[k] / shape_.draws * piece.draws + draw);
      to.push_back(k);
    }
    in_stretches(to.empty() ? 0 : result.cols(), shape_.chains * piece.draws, [&](Index first, Index some) {
      if (some > 0) result(to, Eigen::seqN(first, some)) = read(piece, first, some)(from, Eigen::all);
    });
    done += piece.draws;
  }
  return result;
}

Matrix DrawStore::some(Index count) const { return rows(spread_indices(shape_.size(), count)); }

std::vector<VariableSummary> DrawStore::summarize(Backend& backend) const {
  std::vector<VariableSummary> summary;
  while (std::ssize(summary) < width_) {
    std::vector<Index> next(
        std::min<Index>(values_at_once / shape_.size() + 2, width_ - std::ssize(summary)));
    std::iota(next.begin(), next.end(), std::ssize(summary));
    std::ranges::move(shoal::summarize(backend, columns(next), shape_), std::back_inserter(summary));
  }
  return summary;
}

}  // namespace shoal
