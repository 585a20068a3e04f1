// Cuts a function's graph at its long sums and at the values that many use. The connected pieces are its
// bodies.
#include <boost/pending/disjoint_sets.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/graph/loops.hpp"

namespace shoal::graph {
namespace {

constexpr int fewest_terms_of_a_long_sum = 8;
constexpr int most_users_within_a_body = 7;
constexpr int largest_body = 300;

/// A node to compute, a term to add to a long sum, or a store.
struct Step {
  Expr node;
  std::vector<int> inputs;  ///< Other steps, as is the next.
  int sum = -1;
  bool subtracts = false;
  const Store* store = nullptr;
  bool is_given = false;
  bool is_long_sum = false;
  bool is_absorbed = false;  ///< A partial sum that only a longer one uses.
  bool is_cut = false;       ///< Its users belong to later stages.
  int users = 0;
  int terms = 1;
  int stage = 0;
  int body = -1;
  int place = -1;  ///< In `v` or in `numbers`.
};

class Grouper {
 public:
  Grouper(const std::vector<Store>& stores, const std::vector<Expr>& nodes, const Names& names)
      : names_(names) {
    const auto number = [&](Expr x) {
      return static_cast<int>(std::ranges::lower_bound(nodes, x) - nodes.begin());
    };
    for (const Expr x : nodes) {
      Step& step = steps_.emplace_back(Step{.node = x, .is_given = names.contains(x.id())});
      for (std::size_t k = 0; k < x->operands.size() && !step.is_given; ++k)
        step.inputs.push_back(number(x->operands[k]));
    }
    for (const Store& store : stores) steps_.push_back({.inputs = {number(store.value)}, .store = &store});
    for (const Step& step : steps_)
      for (const int input : step.inputs) ++steps_[input].users;
  }

  Bodies run() && {
    find_long_sums();
    for (Step& step : steps_) step.is_cut = step.is_long_sum || step.users > most_users_within_a_body;
    // Elements that share values with their neighbours form one long piece, which is cut more finely.
    for (const int fewest_users : {2, 1}) {
      const std::vector<int> sizes = connect();
      for (Step& step : steps_)
        if (step.body >= 0 && sizes[step.body] > largest_body && step.users >= fewest_users)
          step.is_cut = true;
    }
    connect();
    place_values();
    std::map<int, std::vector<int>> members;
    for (const int number : order_) members[steps_[number].body].push_back(number);
    for (const int number : order_)
      if (const std::vector<int>& own = members[steps_[number].body]; own.front() == number)
        result_.list.push_back(write(own));
    return std::move(result_);
  }

 private:
  static bool is_sum(const Step& step) {
    return step.node && !step.is_given && (step.node->op == Op::add || step.node->op == Op::subtract);
  }

  /// Replaces each long chain of additions by a step for each term, and puts the steps in order.
  void find_long_sums() {
    const auto count = static_cast<int>(steps_.size());
    const auto is_partial = [&](int number) { return is_sum(steps_[number]) && steps_[number].users == 1; };
    for (Step& step : steps_) {
      if (!is_sum(step)) continue;
      step.terms = 0;
      for (const int input : step.inputs) step.terms += is_partial(input) ? steps_[input].terms : 1;
    }
    std::vector<std::vector<int>> readers(count);
    for (int number = count - 1; number >= 0; --number) {
      if (steps_[number].is_absorbed || steps_[number].terms < fewest_terms_of_a_long_sum) continue;
      steps_[number].is_long_sum = true;
      for (std::vector<std::pair<int, bool>> pending{{number, false}}; !pending.empty();) {
        const auto [at, subtracts] = pending.back();
        pending.pop_back();
        if (at != number && !is_partial(at)) {
          readers[at].push_back(static_cast<int>(steps_.size()));
          steps_.push_back({.inputs = {at}, .sum = number, .subtracts = subtracts});
          continue;
        }
        steps_[at].is_absorbed = true;
        pending.emplace_back(steps_[at].inputs[0], subtracts);
        pending.emplace_back(steps_[at].inputs[1], subtracts != (steps_[at].node->op == Op::subtract));
      }
    }
    for (int number = 0; number < count; ++number) {
      if (!steps_[number].is_given && !steps_[number].is_absorbed) order_.push_back(number);
      order_.insert(order_.end(), readers[number].begin(), readers[number].end());
    }
  }

  /// Gives each step its stage and its body, and each body's size.
  std::vector<int> connect() {
    boost::disjoint_sets_with_storage<> pieces(steps_.size());
    for (const int number : order_) {
      Step& step = steps_[number];
      for (const int input : step.inputs)
        if (const Step& from = steps_[input]; !from.is_given)
          step.stage = std::max(step.stage, from.stage + (from.is_cut ? 1 : 0));
      if (step.sum >= 0) steps_[step.sum].stage = std::max(steps_[step.sum].stage, step.stage);
      for (const int input : step.inputs)
        if (const Step& from = steps_[input]; !from.is_given && !from.is_cut && from.stage == step.stage)
          pieces.union_set(input, number);
    }
    std::vector<int> sizes(steps_.size());
    for (const int number : order_) ++sizes[steps_[number].body = pieces.find_set(number)];
    return sizes;
  }

  void place_values() {
    std::vector<bool> leaves_its_body(steps_.size());
    for (const int number : order_)
      for (const int input : steps_[number].inputs)
        if (steps_[input].body != steps_[number].body) leaves_its_body[input] = true;
    for (Step& step : steps_)
      if (step.is_long_sum) step.place = result_.sums++;
    result_.values = result_.sums;
    for (std::size_t number = 0; number < steps_.size(); ++number) {
      Step& step = steps_[number];
      if (leaves_its_body[number] && step.body >= 0) step.place = result_.values++;
      if (!step.is_given || step.node->op != Op::literal || !std::isfinite(step.node->known.value_or(0)))
        continue;
      step.place = static_cast<int>(result_.numbers.size());
      result_.numbers.push_back(step.node->known.value_or(0));
    }
  }

  /// Takes the last subscript out of a piece of code, if it has one.
  static std::string opened(std::string code, Body& body) {
    const std::size_t end = code.find(']', code.rfind('['));
    if (end == std::string::npos) return code;
    const std::size_t first = code.find_last_not_of("0123456789", end - 1) + 1;
    body.subscripts.push_back(std::stoi(code.substr(first)));
    return code.replace(first, end - first, fmt::format("{{{}}}", body.subscripts.size() - 1));
  }

  std::string stored(int number) const {
    const Step& step = steps_[number];
    if (step.place < 0) return names_.at(step.node.id());
    return step.is_given ? fmt::format("splat(numbers[{}])", step.place) : fmt::format("v[{}]", step.place);
  }

  Body write(const std::vector<int>& members) const {
    Body body{steps_[members[0]].stage};
    std::map<int, std::string> known;
    for (const int number : members) {
      const Step& step = steps_[number];
      std::vector<std::string> operands;
      for (const int input : step.inputs) {
        if (!known.contains(input)) known[input] = opened(stored(input), body);
        operands.push_back(known[input]);
      }
      const auto store = [&](const std::string& target, const char* how, const std::string& value) {
        body.lines.push_back(fmt::format("{} {} {}", opened(target, body), how, value));
      };
      if (step.store != nullptr) {
        store(step.store->target, step.store->adds ? "+=" : "=", operands[0]);
      } else if (step.sum >= 0) {
        store(stored(step.sum), "+=", fmt::format("{}{}", step.subtracts ? "-" : "", operands[0]));
      } else {
        const std::string name = known[number] = fmt::format("x{}", body.lines.size());
        body.lines.push_back(
            fmt::format("const Real {} = {}", name, arithmetic(step.node->op).applied_to(operands)));
        if (step.place >= 0) store(stored(number), "=", name);
      }
    }
    return body;
  }

  const Names& names_;
  std::vector<Step> steps_;
  std::vector<int> order_;  ///< The steps that become code.
  Bodies result_;
};

}  // namespace

Bodies group_into_bodies(const std::vector<Store>& stores, const std::vector<Expr>& nodes,
                         const Names& names) {
  return Grouper(stores, nodes, names).run();
}

}  // namespace shoal::graph
