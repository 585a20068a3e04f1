// Fits that share a device get what they would alone, in far fewer launches.
#include "host/backend/shared_device.hpp"

#include <fmt/format.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

TEST(SharedDevice, GivesEachFitItsOwnDrawsWhateverItsSize) {
  const auto fit = [](int series, Backend& backend) {
    std::string data = "id,time,y\n";
    for (int id = 0; id < series; ++id) data += fmt::format("{0},1,0.{0}\n", id + 3);
    return Problem("series id\nk ~ lognormal(0, 1)\nx(0) = 1\nx' = -k * x\nobserve y ~ normal(x, 0.1)", data,
                   Coordinates::unconstrained, backend)
        .sample({.chains = 64 * Index{series}})
        .variables.all();
  };
  const auto device = make_cpu_backend();
  SharedDevice shared(*device);
  std::vector<std::future<Matrix>> fits;
  for (int series = 1; series <= 5; ++series)
    fits.push_back(std::async(std::launch::async, [&, series] { return fit(series, *shared.join()); }));
  for (int series = 1; series <= 5; ++series)
    EXPECT_TRUE(fits[series - 1].get().isApprox(fit(series, cpu()), 1e-6)) << series;
}

TEST(SharedDevice, MakesOneLaunchOfThoseThatWaitTogether) {
  // The kernel writes how many fits its launch served.
  const std::string source = R"(
    struct Arguments { shoal::kernel::Grid grid; shoal::kernel::Rows rows; };
    SHOAL_INLINE void count(const shoal::kernel::SharedArguments& shared, const shoal::kernel::Item& item) {
      reinterpret_cast<const Arguments*>(shared.list.data())[item.segment].rows.values[0] = shared.grid.segments;
    }
    SHOAL_DEVICE_ENTRY(entry, shoal::kernel::SharedArguments, count))";
  struct Arguments {
    kernel::Grid grid;
    kernel::Rows rows;
  };
  SharedDevice shared(cpu());
  std::vector<std::unique_ptr<Backend>> members(6);
  std::ranges::generate(members, [&] { return shared.join(); });
  std::vector<std::future<double>> counts;
  counts.reserve(members.size());
  for (std::unique_ptr<Backend>& member : members)
    counts.push_back(std::async(std::launch::async, [&] {
      const std::unique_ptr<Backend> own = std::move(member);
      const DeviceRows rows(*own, 1, 8);
      own->run(
          std::vector{Launch(own->load(source)->kernel("entry"), Arguments{{own->width()}, rows.view()})});
      return rows.download()(0, 0);
    }));
  for (std::future<double>& count : counts) EXPECT_EQ(count.get(), 6);
}

}  // namespace
}  // namespace shoal::testing
