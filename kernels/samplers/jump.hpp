// Independence jumps from a mixture of Student-t distributions, which carry chains between modes.
#pragma once

#include "kernels/samplers/chain.hpp"

namespace shoal::kernel {

class JumpMixture {
 public:
  SHOAL_INLINE explicit JumpMixture(const Chain& chain)
      : chain_(chain),
        size_(component_mean + chain.dimension * (chain.dimension + 3) / 2),
        count_(chain.arguments.components.size() / size_),
        first_(chain.arguments.components.data()) {}

  SHOAL_FUNCTION Real log_density(const Cells& point) const {
    const Index d = chain_.dimension;
    Real total = -infinity();
    for (Index k = 0; k < count_; ++k) {
      const Scalar* component = first_ + k * size_;
      const Scalar* factor = component + component_mean + d;
      Real distance{};
      for (Index i = 0; i < d; ++i) {
        Real z = point[i] - component[component_mean + i];
        for (Index j = 0; j < i; ++j) z -= *factor++ * chain_.work[j];
        z *= 1 / *factor++;
        chain_.work.set(i, z);
        distance += z * z;
      }
      const Scalar half_df = component[component_half_df];
      const Real log_kernel =
          (half_df + 0.5 * static_cast<Scalar>(d)) * log(1.0 + distance * (0.5 / half_df));
      total = log_sum_exp(total, component[component_log_scale] - log_kernel);
    }
    return total;
  }

  SHOAL_FUNCTION void draw(const Cells& point, Mask waiting) const {
    const Index d = chain_.dimension;
    Random random = chain_.random(Purpose::jump);
    const Real choice = random.uniform();
    for (Index i = 0; i < d; ++i) chain_.work.set(i, random.normal());
    for (Index k = 0; k < count_; ++k) {
      const Scalar* component = first_ + k * size_;
      const Mask chosen = waiting & (choice <= component[component_cumulative_weight]);
      if (!any(chosen)) continue;
      waiting = waiting & !chosen;
      // Half a chi-squared variable is a sum of exponentials. Each component starts from the same copy of
      // the stream, so a lane's numbers do not depend on which components its neighbours chose.
      Random tail = random;
      Real product = splat(1);
      for (int n = 0; n < component[component_half_df]; ++n) product *= tail.uniform();
      const Real spread = sqrt(-component[component_half_df] / log(product));
      const Scalar* factor = component + component_mean + d;
      for (Index i = 0; i < d; ++i) {
        Real offset{};
        for (Index j = 0; j <= i; ++j) offset += *factor++ * chain_.work[j];
        point.set(i, chosen, component[component_mean + i] + spread * offset);
      }
    }
  }

 private:
  const Chain& chain_;
  Index size_;
  Index count_;
  const Scalar* first_;
};

SHOAL_FUNCTION void propose_jump(const Chain& chain, Mask mask) {
  JumpMixture(chain).draw(chain.proposal, mask);
  const Span<Scalar>& walls = chain.arguments.walls;
  Mask outside = no_lanes();
  for (Index i = 0; 2 * i < walls.size(); ++i)
    outside = outside | (chain.proposal[i] < walls[2 * i]) | (chain.proposal[i] > walls[2 * i + 1]);
  chain.proposal.set(chain.layout.status(), mask, select(outside, code(zero_density), code(ok)));
  chain.tallies.add(tally_evaluations, indicator(mask & !outside));
}

SHOAL_FUNCTION void decide_jump(const Chain& chain, Mask mask) {
  const JumpMixture mixture(chain);
  const Real here = chain.log_density(chain.current) - mixture.log_density(chain.current);
  const Real there = chain.log_density(chain.proposal) - mixture.log_density(chain.proposal);
  const Real acceptance =
      select(mask & chain.is_valid(chain.proposal), exp(smaller(there - here, splat(0))), splat(0));
  chain.current.copy(chain.proposal, chain.layout.rows(),
                     chain.random(Purpose::jump_acceptance).uniform() < acceptance);
  chain.scratch.set(scratch_chain_ratio, mask, here);
  chain.scratch.set(scratch_proposal_ratio, mask, there);
  chain.tallies.add(tally_jumps, indicator(mask));
  chain.tallies.add(tally_jump_acceptance, acceptance);
}

}  // namespace shoal::kernel
