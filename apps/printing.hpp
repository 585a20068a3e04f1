// Results as text for a terminal.
#pragma once

#include "shoal/results.hpp"

namespace shoal::app {

void print(const Description& description);
void print(const Run& run);
void print(const std::vector<Comparison>& comparison);
void print(const std::vector<Device>& devices);

}  // namespace shoal::app
