#include "host/support/text.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <numeric>

#include "shoal/error.hpp"

namespace shoal {
namespace {

/// Edits from one name to the other, where swapping two neighbours is one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

std::optional<std::string> mapped(decltype(&utf8proc_NFC) map, const std::string& text) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      map(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  return result ? std::optional<std::string>(reinterpret_cast<const char*>(result.get())) : std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && c <= '~'; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;
  for (std::size_t size = text.size() + 1; size != text.size();) {
    size = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::optional<std::string> composed(std::string_view text) { return mapped(utf8proc_NFC, std::string(text)); }

std::string folded(std::string_view name) {
  const std::string bare(trimmed(name));
  return mapped(utf8proc_NFKC_Casefold, bare).value_or(bare);
}

std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  std::size_t least = (name.size() + 1) / 3 + 1;
  std::string text;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(folded(name), folded(candidate));
    if (distance >= least) continue;
    least = distance;
    text = fmt::format("; did you mean '{}'?", candidate);
  }
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  constexpr std::string_view unicode_minus = "\u2212";
  double sign = 1;
  if (text.starts_with(unicode_minus) || text.starts_with('+')) {
    sign = text[0] == '+' ? 1 : -1;
    text.remove_prefix(text[0] == '+' ? 1 : unicode_minus.size());
    if (text.starts_with('-')) return std::nullopt;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return sign * value;
}

std::optional<double> parse_date(std::string_view text) {
  if (text.size() < 8 || text[4] != '-') return std::nullopt;
  for (const std::string_view utc : {"Z", "+00:00"})
    if (text.ends_with(utc)) text.remove_suffix(utc.size());
  double fraction = 0;
  if (const std::size_t dot = text.find('.');
      dot != std::string_view::npos && std::ranges::count(text, ':') == 2) {
    if (text.find_first_not_of("0123456789", dot + 1) != std::string_view::npos) return std::nullopt;
    fraction = parse_number(text.substr(dot)).value_or(0);
    text = text.substr(0, dot);
  }
  const std::string whole(text);
  for (const char* format :
       {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"}) {
    std::tm parts{};
    const char* end = strptime(whole.c_str(), format, &parts);
    if (end == nullptr || *end != '\0') continue;
    const auto date = std::chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
    if (!date.ok()) return std::nullopt;
    return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) +
           (parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec + fraction) / 86400.0;
  }
  return std::nullopt;
}

std::string format_date(double days) {
  const std::tm parts = fmt::gmtime(static_cast<std::time_t>(std::llround(days * 86400)));
  return days == std::floor(days) ? fmt::format("{:%Y-%m-%d}", parts)
                                  : fmt::format("{:%Y-%m-%d %H:%M:%S}", parts);
}

std::string decoded(std::string bytes, const std::string& encoding, const std::string& file) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw InputError(fmt::format("--encoding: '{}' is unknown; 'iconv -l' lists the names", encoding));
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0)
    throw InputError(
        fmt::format("{}:{}: this is not {} text", file, 1 + std::ranges::count(text, '\n'), encoding));
  return text;
}

std::string printable(std::string_view text) {
  if (composed(text)) return std::string(text);
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace shoal
