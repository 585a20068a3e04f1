// Priors of several parameters at once, written as each one's distribution given those before it. So they
// need no densities, coordinates or draws of their own.
#pragma once

#include <functional>

#include "host/model/distributions.hpp"

namespace shoal {

/// An entry of a symmetric matrix, counted from 0, with the smaller index first.
using Entry = std::function<Expr(int, int)>;

/// The correlation of `first` and `second` in an LKJ matrix, given its rows above `first`. Partial
/// correlations are independent and beta-distributed (Lewandowski, Kurowicka and Joe, 2009).
Law lkj_conditional(Expr concentration, int size, int first, int second, const Entry& correlation);

/// The component after `earlier`, of a normal whose covariance is scales * matrix * scales.
Law multinormal_conditional(const std::vector<Expr>& means, const std::vector<Expr>& scales,
                            const Entry& matrix, const std::vector<Expr>& earlier);

}  // namespace shoal
