// The headings of PEtab's tables. One that is misspelt must not be passed over as a column of the user's own.
#pragma once

#include <string>
#include <vector>

#include "host/data/table.hpp"

namespace shoal::petab {

struct Headings {
  std::vector<std::string> required;
  std::vector<std::string> optional;
};

/// Of the tables that the YAML file lists under `key`.
Headings headings_of(const std::string& key, int version);

/// The table's headings, in the format's own case. Throws InputError if one is missing, or if a column with
/// values seems meant for one that is not there.
std::vector<std::string> spelled_header(const Table& table, const Headings& headings);

}  // namespace shoal::petab
