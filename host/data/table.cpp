#include "host/data/table.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using Record = std::vector<std::string>;
constexpr std::size_t lines_before_header = 100;

std::string_view take_line(std::string_view& text) {
  const auto* end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

/// Splits lines into cells with libcsv. A quoted cell may run over several lines.
class Splitter {
 public:
  explicit Splitter(char delimiter) : delimiter_(delimiter) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, delimiter);
    csv_set_space_func(&parser_, [](unsigned char) { return 0; });
    if (delimiter != ' ')
      csv_set_space_func(&parser_, [](unsigned char c) { return static_cast<int>(c == ' '); });
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  /// Returns whether the line ended a record.
  bool add(std::string_view line) {
    if (complete_) cells.clear();
    complete_ = false;
    for (const std::string_view bytes : {line, std::string_view("\n")})
      csv_parse(&parser_, bytes.data(), bytes.size(), on_cell, on_record, this);
    return complete_;
  }

  Record cells;

 private:
  static void on_cell(void* bytes, std::size_t size, void* self) {
    auto& splitter = *static_cast<Splitter*>(self);
    if (size > 0 || splitter.delimiter_ != ' ')
      splitter.cells.emplace_back(trimmed({static_cast<const char*>(bytes), size}));
  }
  static void on_record(int /*terminator*/, void* self) { static_cast<Splitter*>(self)->complete_ = true; }

  csv_parser parser_{};
  char delimiter_;
  bool complete_ = true;
};

struct Header {
  int line = 0;
  char delimiter = ',';
  Record names;
};

std::string_view unescaped(std::string_view cell) {
  return cell.substr(cell.starts_with('\'') && cell.find_first_of(formula_starts, 1) == 1 ? 1 : 0);
}

/// A spreadsheet's error values begin as comments do.
bool is_comment(std::string_view line) {
  constexpr std::array errors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return line.starts_with('#') &&
         std::ranges::none_of(errors, [&](const char* error) { return line.starts_with(error); });
}
bool holds_data(std::string_view line) { return !is_comment(line) && !trimmed(line).empty(); }

bool could_mark_thousands(std::string_view number, std::size_t mark) {
  const std::size_t first = number.find_first_not_of("+-");
  return number.size() == mark + 4 && mark > first && mark <= first + 3 && number[first] != '0';
}

/// The number without the marks between its thousands, if `mark` can be those.
std::optional<std::string> without_marks(std::string_view number, char mark) {
  const std::size_t end = std::min(number.find_first_of(mark == ','   ? "."
                                                        : mark == '.' ? ","
                                                                      : ".,"),
                                   number.size());
  std::string bare(number);
  const std::size_t first = number.find(mark);
  if (first < end && !could_mark_thousands(number.substr(0, first + 4), first)) return std::nullopt;
  for (std::size_t at = end; at >= 4 && bare[at - 4] == mark; at -= 4) bare.erase(at - 4, 1);
  return bare.find(mark) == std::string::npos ? std::optional(bare) : std::nullopt;
}

Record cells_of(std::string_view line, char delimiter) {
  Splitter splitter(delimiter);
  return splitter.add(line) ? splitter.cells : Record{};
}

/// Titles and comments may hold the wanted names too, so among the lines that hold the most, the header is
/// the first that is as wide as the next row of data.
Header find_header(std::string_view text, const std::vector<std::string>& wanted) {
  std::set<std::string> names;
  for (const std::string& name : wanted) names.insert(folded(name));
  std::vector<std::string_view> lines;
  while (lines.size() < lines_before_header && !text.empty()) lines.push_back(take_line(text));

  Header best;
  std::tuple<std::size_t, bool, bool, bool> best_score;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const auto next = std::find_if(line + 1, lines.end(), holds_data);
    for (const char delimiter : {',', ';', '\t', ' '}) {
      if (delimiter == ' ' && line->find_first_of(",;\t") != std::string_view::npos) continue;
      if (delimiter == ',' && names.empty() && line->find_first_of(";\t") != std::string_view::npos) continue;
      const Record cells = cells_of(line->substr(is_comment(*line) ? 1 : 0), delimiter);
      std::set<std::string> found;
      for (const std::string& cell : cells)
        if (std::string name = folded(cell); names.contains(name)) found.insert(std::move(name));
      const bool fits =
          next == lines.end() ? names.empty() : cells_of(*next, delimiter).size() == cells.size();
      const std::tuple score{found.size(), fits && cells.size() > 1, !is_comment(*line), fits};
      if (cells.empty() || (!best.names.empty() && score <= best_score)) continue;
      best_score = score;
      best = {static_cast<int>(line - lines.begin()) + 1, delimiter, cells};
    }
    if (best_score == std::tuple{names.size(), true, true, true}) break;
  }
  return best;
}

}  // namespace

Table::Table(std::string name, std::string_view text, const std::vector<std::string>& wanted)
    : name_(std::move(name)) {
  if (text.starts_with("PK\3\4") || text.starts_with("\xD0\xCF\x11\xE0"))
    throw InputError(
        fmt::format("{}: this is a spreadsheet file; export it with File > Save As > CSV UTF-8", name_));
  if (text.find('\0') != std::string_view::npos)
    throw InputError(fmt::format(
        "{}: this is not UTF-8 text; if it is UTF-16, add --encoding utf-16, or else save it as CSV UTF-8",
        name_));
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  const Header header = find_header(text, wanted);
  if (header.names.empty()) throw InputError(fmt::format("{}: the file is empty", name_));
  for (const std::string& column : header.names) header_.emplace_back(unescaped(column));
  delimiter_ = header.delimiter;

  const bool first_is_wanted = std::ranges::count(wanted, folded(header_[0]), folded) > 0;
  const auto lines = static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1;
  cells_.reserve(text.size());
  cell_ends_.reserve(std::min(lines * header_.size(), text.size()) + 1);
  lines_.reserve(lines);
  numbers_.reserve(lines);
  Splitter splitter(delimiter_);
  std::size_t record_line = 0;  // 0 between records
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (record_line == 0) {
      if (std::cmp_less_equal(number, header.line)) continue;
      if (is_comment(line) && !first_is_wanted) check_comment(line, number);
      if (!holds_data(line)) continue;
      // R's write.table begins each row with a quoted name, and gives those no heading.
      if (rows() == 0 && line.starts_with("\"1\"") && cells_of(line, delimiter_).size() == header_.size() + 1)
        header_.emplace(header_.begin());
      record_line = number;
    }
    if (splitter.add(line)) add_record(splitter.cells, std::exchange(record_line, 0));
  }
  if (record_line != 0) throw InputError(fmt::format("{}:{}: a quote is never closed", name_, record_line));
}

Table Table::without_header(const std::string& name, std::string_view text) {
  const Table headed(name, text, {});
  Table table = headed.subset({});
  table.whole_ = nullptr;
  for (std::size_t column = 0; column < table.header_.size(); ++column)
    table.header_[column] = std::to_string(column + 1);
  table.add_record(headed.header_, find_header(text, {}).line);
  table.copy_rows(headed, headed.numbers_);
  return table;
}

Table Table::subset(const std::vector<std::size_t>& rows) const {
  Table table;
  table.whole_ = this;
  table.name_ = name_;
  table.delimiter_ = delimiter_;
  table.header_ = header_;
  table.copy_rows(*this, rows);
  return table;
}

void Table::copy_rows(const Table& source, const std::vector<std::size_t>& rows) {
  for (const std::size_t row : rows) {
    lines_.push_back(source.lines_[row]);
    numbers_.push_back(source.numbers_[row]);
    for (std::size_t column = 0; column < header_.size(); ++column)
      cell_ends_.push_back((cells_ += source.cell(row, column)).size());
  }
}

/// Where the first column is only a label, "#3" could be one, and dropping the row would lose data.
void Table::check_comment(std::string_view line, std::size_t number) const {
  const Record cells = cells_of(line, delimiter_);
  if (cells.size() == header_.size() && !line.starts_with("# ") &&
      std::ranges::any_of(cells, [](const std::string& cell) { return parse_number(cell).has_value(); }))
    throw InputError(
        fmt::format("{}:{}: this could be a comment or a row labelled '{}'; put a space after the # to leave "
                    "it out, or quote the label to keep it",
                    name_, number, cells[0]));
}

void Table::add_record(const Record& cells, std::size_t line) {
  const auto is_empty = [](const std::string& cell) { return cell.empty(); };
  if (std::ranges::all_of(cells, is_empty)) return;
  numbers_.push_back(rows());
  lines_.push_back(line);
  const auto filled = cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), is_empty);
  const auto named = header_.rend() - std::find_if_not(header_.rbegin(), header_.rend(), is_empty);
  if (filled > std::ssize(header_) || std::ssize(cells) < named)
    fail(rows() - 1, fmt::format("this row has {}, but the header has {}", counted(cells.size(), "cell"),
                                 header_.size()));
  for (std::size_t column = 0; column < header_.size(); ++column) {
    if (column < cells.size()) cells_ += unescaped(cells[column]);
    cell_ends_.push_back(cells_.size());
  }
}

std::string_view Table::cell(std::size_t row, std::size_t column) const {
  const std::size_t at = row * header_.size() + column;
  return std::string_view(cells_).substr(cell_ends_[at], cell_ends_[at + 1] - cell_ends_[at]);
}

bool Table::is_missing(std::string_view cell) {
  return cell.empty() || cell == "NA" || cell == "NaN" || cell == "nan" || cell == ".";
}

std::optional<std::size_t> Table::find(std::string_view column) const {
  for (const bool exactly : {true, false}) {
    std::vector<std::size_t> matches;
    for (std::size_t k = 0; k < header_.size(); ++k)
      if (exactly ? header_[k] == column : folded(header_[k]) == folded(column)) matches.push_back(k);
    if (matches.size() > 1)
      throw InputError(fmt::format("{}: '{}' could be column {} ('{}') or column {} ('{}'); rename one",
                                   name_, column, matches[0] + 1, header_[matches[0]], matches[1] + 1,
                                   header_[matches[1]]));
    if (!matches.empty()) return matches[0];
  }
  return std::nullopt;
}

int Table::convention(std::size_t column, const std::string& question,
                      const std::function<int(const Table&)>& decide) const {
  if (whole_ != nullptr) return whole_->convention(column, question, decide);
  const std::scoped_lock lock(conventions_->mutex);
  auto& answers = conventions_->answers;
  const std::pair key(column, question);
  return answers.contains(key) ? answers[key] : answers.emplace(key, decide(*this)).first->second;
}

bool Table::has_decimal_points() const {
  for (std::size_t k = 0; k + 1 < cell_ends_.size(); ++k)
    if (const std::string_view text = cell(0, k); text.find('.') != std::string_view::npos &&
                                                  parse_number(text) &&
                                                  !could_mark_thousands(text, text.find('.')))
      return true;
  return false;
}

bool Table::has_decimal_commas(std::size_t column) const {
  std::optional<std::size_t> comma_row;
  bool has_point = false;
  bool is_certain = false;
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::string_view text = cell(row, column);
    const std::size_t comma = text.find(',');
    has_point |= text != "." && text.find('.') != std::string_view::npos;
    if (comma == std::string_view::npos) continue;
    comma_row = comma_row.value_or(row);
    is_certain |= !could_mark_thousands(text, comma);
  }
  if (comma_row && (has_point || !(is_certain || (delimiter_ == ';' && !has_decimal_points()))))
    fail(*comma_row,
         fmt::format(
             "column '{}' has '{}', whose comma could mark decimals or thousands; write numbers as 1234.5",
             header_[column], cell(*comma_row, column)));
  return comma_row.has_value();
}

/// Where commas mark decimals, as they do beside semicolons, a point marks thousands.
void Table::refuse_thousands_points(std::size_t column) const {
  if (delimiter_ == ',') return;
  std::optional<std::size_t> point_row;
  bool has_whole_number = false;
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::string_view text = cell(row, column);
    if (is_missing(text)) continue;
    const std::size_t point = text.find('.');
    has_whole_number |= point == std::string_view::npos;
    if (point == std::string_view::npos) continue;
    if (!could_mark_thousands(text, point)) return;
    point_row = point_row.value_or(row);
  }
  const auto is_decimal_comma = [](char before, char mark) {
    return std::isdigit(static_cast<unsigned char>(before)) != 0 && mark == ',';
  };
  if (point_row && ((delimiter_ == ';' && has_whole_number) ||
                    std::ranges::adjacent_find(cells_, is_decimal_comma) != cells_.end()))
    fail(*point_row, fmt::format("column '{}' has '{}', whose point could mark decimals or thousands; save "
                                 "it without thousands marks",
                                 header_[column], cell(*point_row, column)));
}

/// A cell such as 1,234.5 or 1.234.567 settles which mark is which.
std::optional<char> Table::thousands_mark(std::size_t column) const {
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::string_view text = cell(row, column);
    const auto is_mark = [](char c) { return c == ',' || c == '.'; };
    if (std::ranges::count_if(text, is_mark) < 2) continue;
    if (const char mark = *std::ranges::find_if(text, is_mark); without_marks(text, mark)) return mark;
  }
  return std::nullopt;
}

std::vector<double> Table::numbers(std::size_t column) const {
  const auto thousands = static_cast<char>(convention(
      column, "thousands", [&](const Table& whole) { return whole.thousands_mark(column).value_or(0); }));
  const bool decimal_commas =
      thousands != 0 ? thousands == '.' : convention(column, "decimals", [&](const Table& whole) {
                                            whole.refuse_thousands_points(column);
                                            return whole.has_decimal_commas(column) ? ',' : '.';
                                          }) == ',';
  std::vector<double> values(rows(), NAN);
  std::string text;
  for (std::size_t row = 0; row < rows(); ++row) {
    text = cell(row, column);
    if (is_missing(text)) continue;
    if (thousands != 0) text = without_marks(text, thousands).value_or("");
    if (decimal_commas) std::ranges::replace(text, ',', '.');
    std::optional<double> value = parse_number(text);
    if (!value && (folded(text) == "true" || folded(text) == "false")) value = folded(text) == "true" ? 1 : 0;
    if (!value) {
      // Where spaces mark thousands, they are of the kinds that do not break a line.
      for (const char* space : {"\u00a0", "\u202f"}) boost::replace_all(text, space, " ");
      value = parse_number(without_marks(text, ' ').value_or(""));
    }
    if (!value)
      fail(row,
           fmt::format("column '{}' has '{}', which is not a number", header_[column], cell(row, column)));
    values[row] = *value;
  }
  return values;
}

void Table::fail(std::size_t row, std::string_view message) const {
  throw InputError(fmt::format("{}:{}: {}", name_, lines_[row], message));
}

}  // namespace shoal
