// The pieces of a page. Whatever comes from the user goes through `escaped`.
#pragma once

#include <string>
#include <vector>

namespace shoal::html {

/// As text, cut short beyond `most` bytes.
std::string escaped(std::string_view text, std::size_t most = 120);

std::string number(double value, int digits = 4);
/// The first row is the heading. The cells are text.
std::string table(const std::vector<std::vector<std::string>>& rows);
std::string list(const std::vector<std::string>& items);
/// Nothing if there is no `content`, which is HTML, as is `caption`.
std::string section(std::string_view title, std::string_view caption, const std::string& content);
/// Plots side by side.
std::string grid(const std::string& plots);
/// "The first 3 of 40 are shown.", or nothing if all are.
std::string first_of(std::size_t shown, std::size_t all);
/// A whole page that needs no other file, and may run nothing.
std::string page(std::string_view title, const std::string& body);

}  // namespace shoal::html
