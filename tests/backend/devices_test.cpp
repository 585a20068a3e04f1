#include "host/backend/devices.hpp"

#include <gtest/gtest.h>

namespace shoal {
namespace {

TEST(DeviceChoice, AGpuGetsOnlyJobsThatAreLongAndWide) {
  EXPECT_TRUE(suits_gpu({.items = 32768, .operations = 1e13}, 128));
  EXPECT_FALSE(suits_gpu({.items = 32768, .operations = 1e9}, 128));
  EXPECT_FALSE(suits_gpu({.items = 256, .operations = 1e13}, 128));
}

}  // namespace
}  // namespace shoal
