// Any bytes are a table that binds to a model, or get an InputError.
#include "host/data/groups.hpp"
#include "shoal/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  for (const char* text :
       {"data x\nm ~ flat()\nobserve y ~ normal(m * x, 1) if site != \"B\"",
        "time year from first\nk ~ flat()\nu(0) = 1\nu' = -k * u\nobserve hare ~ poisson(flow(u, 1))",
        "series id\ndata wt linear\ne[id] ~ normal(0, 1)\ndose u\nu(0) = 0\nu' = e[id] * wt\nobserve dv ~ "
        "normal(u, 1)",
        "series id\ne[id] ~ normal(0, 1)\ndose u duration 2\nu(0) = 0\nu' = e[id] * u\nobserve dv ~ "
        "normal(u, 1)"}) {
    try {
      shoal::Model model = shoal::build_model({"m.shoal", text});
      shoal::Schedule schedule =
          make_schedule(model, shoal::Table("d.csv", {bytes, size}, wanted_columns(model)));
      expand_groups(model, schedule);
    } catch (const shoal::InputError&) {
      continue;
    }
  }
  try {
    shoal::Table::without_header("d.csv", {bytes, size}).numbers(0);
  } catch (const shoal::InputError&) {
    return 0;
  }
  return 0;
}
