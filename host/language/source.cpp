#include "host/language/source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "shoal/error.hpp"

namespace shoal {
namespace {

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

std::size_t line_number(const Source& source, Place place) {
  return 1 + std::ranges::count(source.at({0, place.begin}), '\n');
}

}  // namespace

std::string_view Source::at(Place place) const {
  return std::string_view(text).substr(place.begin, place.end - place.begin);
}

std::string Source::line_of(Place place) const {
  return fmt::format("{}:{}", name, line_number(*this, place));
}

void Source::fail(Place place, std::string_view message) const {
  const std::size_t start = at({0, place.begin}).rfind('\n') + 1;
  const std::size_t stop = std::min(text.find_first_of("\r\n", place.begin), text.size());
  std::string line(at({start, stop}));
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' '; }, ' ');
  const std::size_t column = characters(at({start, place.begin}));
  const std::size_t length =
      std::max<std::size_t>(1, characters(at({place.begin, std::min(place.end, stop)})));
  throw InputError(fmt::format("{}:{}: {}\n{:5} | {}\n      | {}^{}", line_of(place), column + 1, message,
                               line_number(*this, place), line, std::string(column, ' '),
                               std::string(length - 1, '~')));
}

void Source::unsupported(Place place, std::string_view construct) const {
  fail(place, fmt::format("not supported yet: {}", construct));
}

}  // namespace shoal
