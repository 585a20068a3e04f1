// A table of text cells, read from a delimited file.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

/// A spreadsheet would run a cell that begins with one of these, so such a cell is saved after an apostrophe.
constexpr std::string_view formula_starts = "=+-@\t'";

class Table {
 public:
  static constexpr const char* how_to_decode =
      "add --encoding windows-1252 (or whichever it is), or save the file as CSV UTF-8";

  /// The header is the first line, and the delimiter the one, under which the most of `wanted` are found.
  Table(std::string name, std::string_view text, const std::vector<std::string>& wanted);

  /// Every line is a row, and the columns are named by their numbers.
  static Table without_header(const std::string& name, std::string_view text);
  /// Some of the rows, which keep their lines and numbers. This table must outlive them.
  Table subset(const std::vector<std::size_t>& rows) const;

  const std::string& name() const { return name_; }
  const std::vector<std::string>& header() const { return header_; }
  std::size_t rows() const { return lines_.size(); }
  const std::vector<std::size_t>& lines() const { return lines_; }
  /// Each row's number in the file, from 0.
  const std::vector<std::size_t>& numbers() const { return numbers_; }
  std::string_view cell(std::size_t row, std::size_t column) const;
  static bool is_missing(std::string_view cell);

  /// The column with this name or, failing that, the only one that differs just in case and spaces.
  std::optional<std::size_t> find(std::string_view column) const;

  /// A column's numbers, with NaN where a cell is missing. Throws InputError at any other text.
  std::vector<double> numbers(std::size_t column) const;

  /// How a column's numbers or dates are written. `decide` sees the whole file, even if this is a subset of
  /// it, and is asked once for each `question`.
  int convention(std::size_t column, const std::string& question,
                 const std::function<int(const Table&)>& decide) const;

  /// Throws an InputError that names the file and the row's line.
  [[noreturn]] void fail(std::size_t row, std::string_view message) const;

 private:
  Table() = default;
  void copy_rows(const Table& source, const std::vector<std::size_t>& rows);
  void add_record(const std::vector<std::string>& cells, std::size_t line);
  std::optional<char> thousands_mark(std::size_t column) const;
  bool has_decimal_points() const;
  bool has_decimal_commas(std::size_t column) const;
  void refuse_thousands_points(std::size_t column) const;
  void check_comment(std::string_view line, std::size_t number) const;

  struct Conventions {
    std::mutex mutex;
    std::map<std::pair<std::size_t, std::string>, int> answers;
  };

  const Table* whole_ = nullptr;
  std::shared_ptr<Conventions> conventions_ = std::make_shared<Conventions>();
  std::string name_;
  char delimiter_ = ',';
  std::vector<std::string> header_;
  std::string cells_;
  std::vector<std::size_t> cell_ends_{0};
  std::vector<std::size_t> lines_;
  std::vector<std::size_t> numbers_;
};

}  // namespace shoal
