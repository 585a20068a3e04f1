// Multinomial NUTS (Betancourt, 2017) as a state machine: each launch takes in one evaluation of the model
// and asks for the next, so no chain waits for another's tree. The tree is built leaf by leaf, with a
// checkpoint for each level of open subtree (Phan, Pradhan and Jankowiak, 2019).
//
// The trajectory's near end is the proposal, and the step size carries the direction's sign. The growing
// half of the tree is the branch.
#pragma once

#include "kernels/samplers/jump.hpp"
#include "kernels/samplers/leapfrog.hpp"

namespace shoal::kernel {

class Nuts {
 public:
  SHOAL_INLINE Nuts(const ChainArguments& arguments, const Item& item)
      : chain_{arguments, item},
        tree_(arguments.tree, item),
        d_(chain_.dimension),
        candidate_(vector(tree_vectors)) {}

  SHOAL_FUNCTION void advance() {
    const ChainArguments& arguments = chain_.arguments;
    chain_.iteration = to_int(tree_[tree_iteration]) + arguments.iteration;
    const Mask jumped = in_phase(phase_jumping);
    const Mask building = in_phase(phase_building);
    if (any(jumped)) decide_jump(chain_, jumped);
    if (any(building)) finish(add_leaf(building));

    chain_.iteration = to_int(tree_[tree_iteration]) + arguments.iteration;
    const Mask idle = in_phase(phase_idle) & (tree_[tree_iteration] < static_cast<Scalar>(arguments.draw));
    const bool jumps = arguments.components.size() > 0;
    if (jumps && any(idle)) {
      propose_jump(chain_, idle);
      tree_.set(tree_phase, idle, splat(phase_jumping));
    }
    const Mask starting = jumps ? jumped : idle;
    if (any(starting)) start_tree(starting);
    begin_leapfrog(chain_, in_phase(phase_building));
    chain_.proposal.set(chain_.layout.status(), in_phase(phase_idle), code(skipped));
  }

 private:
  SHOAL_INLINE Cells vector(Index which) const { return tree_.from(tree_scalars + which * d_); }
  SHOAL_INLINE Mask in_phase(TreePhase phase) const {
    return tree_[tree_phase] == static_cast<Scalar>(phase);
  }

  /// Numbers for the present leaf of the present tree.
  SHOAL_INLINE Random random(Purpose purpose) const {
    return {chain_.arguments.seed, lane_numbers() + chain_.item.column, chain_.iteration, purpose,
            to_int(tree_[tree_leapfrogs])};
  }

  SHOAL_FUNCTION void start_tree(Mask mask) const {
    start_trajectory(chain_, mask, 0.05);
    vector(tree_far_position).copy(chain_.proposal, d_, mask);
    vector(tree_far_momentum).copy(chain_.momentum, d_, mask);
    vector(tree_far_force).copy(chain_.force, d_, mask);
    vector(tree_momentum_sum).copy(chain_.momentum, d_, mask);
    for (Index row = tree_depth; row < tree_scalars; ++row) tree_.set(row, mask, splat(0));
    tree_.set(tree_phase, mask, splat(phase_building));
    start_branch(mask);
  }

  SHOAL_FUNCTION void start_branch(Mask mask) const {
    const Mask reverses = mask & (random(Purpose::tree_direction).uniform() < 0.5);
    swap(vector(tree_far_position), chain_.proposal, reverses);
    swap(vector(tree_far_momentum), chain_.momentum, reverses);
    swap(vector(tree_far_force), chain_.force, reverses);
    chain_.scratch.set(scratch_step, reverses, -chain_.scratch[scratch_step]);
    tree_.set(tree_leaves, mask, splat(0));
    tree_.set(tree_branch_log_weight, mask, -infinity());
    for (Index i = 0; i < d_; ++i) vector(tree_branch_momentum_sum).set(i, mask, splat(0));
  }

  SHOAL_FUNCTION void swap(const Cells& a, const Cells& b, Mask mask) const {
    for (Index i = 0; i < d_; ++i) {
      const Real held = a[i];
      a.set(i, mask, b[i]);
      b.set(i, mask, held);
    }
  }

  /// Whether a stretch from `first` to the near end has turned back. Its momenta add up to `sum` less
  /// `before`; as in the trapezoid rule, its two ends count half.
  SHOAL_FUNCTION Mask has_turned(const Cells& first, const Cells& sum, const Cells* before) const {
    Real at_first{};
    Real at_last{};
    for (Index i = 0; i < d_; ++i) {
      const Real total =
          sum[i] - (before != nullptr ? (*before)[i] : splat(0)) - 0.5 * (first[i] + chain_.momentum[i]);
      at_first += total * first[i];
      at_last += total * chain_.momentum[i];
    }
    return (at_first <= 0.0) | (at_last <= 0.0);
  }

  /// Opens the subtrees that begin at the newest leaf, and returns where one that ends at it has turned.
  SHOAL_FUNCTION Mask branch_has_turned(Mask mask) const {
    const Cells sum = vector(tree_branch_momentum_sum);
    const Int leaf = to_int(tree_[tree_leaves]);
    for (Index i = 0; i < d_; ++i) chain_.work.set(i, sum[i]);
    for (Index i = 0; i < d_; ++i) sum.set(i, mask, sum[i] + chain_.momentum[i]);
    Mask turned = no_lanes();
    for (Index level = 1; level < deepest_tree; ++level) {
      const Mask within = mask & (tree_[tree_depth] >= static_cast<Scalar>(level));
      const Index last = (Index{1} << level) - 1;
      const Mask opens = within & ((leaf & last) == 0);
      const Mask closes = within & ((leaf & last) == last);
      if (!any(opens | closes)) break;
      const Cells first = vector(tree_checkpoints + 2 * level);
      const Cells before = vector(tree_checkpoints + 2 * level + 1);
      first.copy(chain_.momentum, d_, opens);
      before.copy(chain_.work, d_, opens);
      turned = turned | (closes & has_turned(first, sum, &before));
    }
    return turned;
  }

  /// Takes in the newest leapfrog step, and returns the lanes whose tree is finished.
  SHOAL_FUNCTION Mask add_leaf(Mask mask) const {
    const Real fall = end_leapfrog(chain_, mask);
    tree_.add(tree_leapfrogs, indicator(mask));
    tree_.add(tree_acceptance, select(mask, exp(smaller(fall, splat(0))), splat(0)));
    Random choices = random(Purpose::tree_choice);
    const Real weight = log_sum_exp(tree_[tree_branch_log_weight], fall);
    tree_.set(tree_branch_log_weight, mask, weight);
    candidate_.copy(chain_.proposal, chain_.layout.rows(), mask & (choices.uniform() < exp(fall - weight)));
    const Mask abandoned = mask & (branch_has_turned(mask) | (fall == -infinity()));
    tree_.add(tree_leaves, indicator(mask));

    const Mask complete =
        mask & !abandoned & (to_int(tree_[tree_leaves]) == (Int{} + 1) << to_int(tree_[tree_depth]));
    if (!any(complete)) return abandoned;
    const Real old_weight = tree_[tree_log_weight];
    chain_.current.copy(candidate_, chain_.layout.rows(),
                        complete & (choices.uniform() < exp(weight - old_weight)));
    tree_.set(tree_log_weight, complete, log_sum_exp(old_weight, weight));
    tree_.add(tree_depth, indicator(complete));
    const Cells sum = vector(tree_momentum_sum);
    for (Index i = 0; i < d_; ++i) sum.set(i, complete, sum[i] + vector(tree_branch_momentum_sum)[i]);
    const Mask turned = complete & has_turned(vector(tree_far_momentum), sum, nullptr);
    const Mask deepest = complete & !turned & (tree_[tree_depth] >= static_cast<Scalar>(deepest_tree));
    chain_.tallies.add(tally_deepest_trees, indicator(deepest));
    start_branch(complete & !turned & !deepest);
    return abandoned | turned | deepest;
  }

  SHOAL_FUNCTION void finish(Mask mask) const {
    if (!any(mask)) return;
    chain_.tallies.add(tally_moves, indicator(mask));
    chain_.tallies.add(tally_acceptance,
                       select(mask, tree_[tree_acceptance] / tree_[tree_leapfrogs], splat(0)));
    // Later iterations of a draw overwrite earlier ones.
    const Real draw = floor(tree_[tree_iteration] / static_cast<Scalar>(chain_.arguments.thinning));
    chain_.save(to_int(draw), mask);
    tree_.add(tree_iteration, indicator(mask));
    tree_.set(tree_phase, mask, splat(phase_idle));
  }

  Chain chain_;
  Cells tree_;
  Index d_;
  Cells candidate_;
};

SHOAL_INLINE void nuts_advance(const ChainArguments& arguments, const Item& item) {
  Nuts(arguments, item).advance();
}

}  // namespace shoal::kernel

SHOAL_ENTRY(shoal_nuts_advance, shoal::kernel::ChainArguments, shoal::kernel::nuts_advance)
