// Builds a CSV file. Numbers keep every digit, and one that does not apply is an empty cell.
#pragma once

#include <filesystem>
#include <string>

namespace shoal {

class CsvWriter {
 public:
  template <class... Cells>
  CsvWriter& add(const Cells&... cells) {
    ((put(cells), text_ += ','), ...);
    return *this;
  }

  void end_row() { text_.back() = '\n'; }
  const std::string& text() const { return text_; }
  void save(const std::filesystem::path& path) const;

 private:
  void put(double value);
  void put(std::string cell);

  std::string text_;
};

}  // namespace shoal
