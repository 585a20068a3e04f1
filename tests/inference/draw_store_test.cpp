// Draws come back as they went in, from memory and from disk.
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

TEST(DrawStore, PiecesJoinIntoWholeChainsBeyondWhatMemoryHolds) {
  constexpr Index chains = 3;
  constexpr Index width = 1000;
  const auto value = [](Index chain, Index draw, Index column) {
    return static_cast<double>((chain * 10000 + draw) * width + column);
  };
  DrawStore store;
  for (const Index draws : {2000, 1, 1500, 7}) {
    const Index done = store.shape().draws;
    store.append(Matrix::NullaryExpr(chains * draws, width,
                                     [&](Index k, Index i) { return value(k / draws, done + k % draws, i); }),
                 chains);
  }
  const Index draws = store.shape().draws;
  ASSERT_GT(store.shape().size() * width, 2 * DrawStore::values_at_once);
  const std::vector<Index> wanted{999, 0, 17};
  EXPECT_EQ(store.columns(wanted), Matrix::NullaryExpr(chains * draws, 3, [&](Index k, Index i) {
              return value(k / draws, k % draws, wanted[i]);
            }));
  const std::vector<Index> rows{3 * draws - 1, 0, 2000, draws + 2001};
  EXPECT_EQ(store.rows(rows), Matrix::NullaryExpr(4, width, [&](Index k, Index i) {
              return value(rows[k] / draws, rows[k] % draws, i);
            }));
}

}  // namespace
}  // namespace shoal::testing
