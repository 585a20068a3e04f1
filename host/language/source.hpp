// A model's text, places in it, and errors that quote it.
#pragma once

#include <string>
#include <string_view>

namespace shoal {

/// A range of bytes in a model's text.
struct Place {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct Source {
  std::string name;
  std::string text;

  std::string_view at(Place place) const;

  /// "name:line".
  std::string line_of(Place place) const;

  /// Throws an InputError that gives the position and the message, and underlines the place.
  [[noreturn]] void fail(Place place, std::string_view message) const;

  /// Refuses a part of the language that this release does not have.
  [[noreturn]] void unsupported(Place place, std::string_view construct) const;
};

}  // namespace shoal
