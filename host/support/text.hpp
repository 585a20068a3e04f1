// Small helpers for names and numbers in users' text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

std::string_view trimmed(std::string_view text);

/// Text with its accents composed (NFC), as one keyboard types what another saves apart. Empty if it is not
/// UTF-8.
std::optional<std::string> composed(std::string_view text);

/// The form in which two names are equal but for case, surrounding spaces and Unicode composition.
std::string folded(std::string_view name);

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

/// The number that the whole of `text` spells, if it is finite.
std::optional<double> parse_number(std::string_view text);

/// Days since 1970 of an ISO date, with an optional time of day.
std::optional<double> parse_date(std::string_view text);

/// The inverse, to the nearest second.
std::string format_date(double days);

/// As UTF-8. Throws InputError, naming `file`, if the bytes are not text in that encoding.
std::string decoded(std::string bytes, const std::string& encoding, const std::string& file);

/// The text itself if it is UTF-8, and otherwise with its stray bytes written as \xe9.
std::string printable(std::string_view text);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace shoal
