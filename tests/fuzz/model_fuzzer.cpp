// Any text is a model, whose code can be generated, or gets an InputError.
#include "host/model/codegen.hpp"
#include "shoal/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  const auto ones = [](shoal::Model&, const shoal::syntax::Name&, const std::vector<int>& shape) {
    return std::vector<double>(static_cast<std::size_t>(shape.front()) * (shape.size() == 2 ? shape[1] : 1),
                               1);
  };
  try {
    const shoal::Model model = shoal::build_model({"m.shoal", {bytes, size}}, {}, ones);
    // A large model is slow under the sanitizers, and takes no other path.
    if (model.graph->size() > 3000) return 0;
    shoal::generate_code(model);
    shoal::generate_code(model, {shoal::Task::simulate, shoal::Solver::rodas5p});
  } catch (const shoal::InputError&) {
    return 0;
  }
  return 0;
}
