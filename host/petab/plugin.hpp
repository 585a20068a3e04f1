// What the library that reads PEtab problems exports. It is loaded on demand, since libSBML is slow to start.
#pragma once

#include <filesystem>

#include "shoal/options.hpp"

extern "C" __attribute__((visibility("default"))) void shoal_petab_read(const std::filesystem::path& yaml,
                                                                        const std::string& encoding,
                                                                        shoal::Problem& result);
