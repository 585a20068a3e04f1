#include "host/language/lexer.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace shoal {
namespace {

/// What word processors and PDFs turn the language's symbols into.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> symbol_spellings{{{"==", "=="},
                                                                                          {"!=", "!="},
                                                                                          {"<=", "<="},
                                                                                          {">=", ">="},
                                                                                          {"\u2212", "-"},
                                                                                          {"\u2013", "-"},
                                                                                          {"\u2019", "'"},
                                                                                          {"\u2032", "'"},
                                                                                          {"\u00d7", "*"},
                                                                                          {"\u2264", "<="},
                                                                                          {"\u2265", ">="},
                                                                                          {"\u223c", "~"}}};

/// Habits from other languages.
constexpr std::array<std::pair<std::string_view, std::string_view>, 8> foreign_spellings{
    {{"**", "write a power as x^2"},
     {"&", "write 'and'"},
     {"|", "write 'or'"},
     {"!", "write 'not'"},
     {";", "write one statement a line, with no semicolon"},
     {"//", "a comment starts with #"},
     {"\u201c", "write text in straight quotes"},
     {"\u00b2", "write a power as x^2"}}};

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text) {}

  std::vector<std::vector<Token>> run() && {
    while (at_ < text_.size()) next();
    if (!open_.empty()) source_.fail(open_.back(), "this bracket is never closed");
    end_statement();
    return std::move(statements_);
  }

 private:
  struct Character {
    utf8proc_int32_t code;
    std::size_t size;
  };

  Character character() const {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text_.data() + at_),
                                       static_cast<utf8proc_ssize_t>(text_.size() - at_), &code);
    if (size < 0) source_.fail({at_, at_ + 1}, "this is not UTF-8 text; save the model as UTF-8");
    return {code, static_cast<std::size_t>(size)};
  }

  static bool starts_name(utf8proc_int32_t code) {
    const auto category = utf8proc_category(code);
    return code == '_' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO);
  }

  static bool continues_name(utf8proc_int32_t code) {
    const auto category = utf8proc_category(code);
    const bool subscript = code >= 0x2080 && code <= 0x2089;
    return starts_name(code) || subscript ||
           (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ND);
  }

  bool digit_at(std::size_t i) const {
    return i < text_.size() && std::isdigit(static_cast<unsigned char>(text_[i])) != 0;
  }

  void next() {
    const auto [code, size] = character();
    if (code == '\n' || code == '\r') {
      const bool after_operator = !tokens_.empty() && tokens_.back().kind == Token::symbol &&
                                  !tokens_.back().is(")") && !tokens_.back().is("]") &&
                                  !tokens_.back().is("'");
      if (open_.empty() && !after_operator) end_statement();
      ++at_;
    } else if (code == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (code == '\t' || code == 0xFEFF || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS) {
      at_ += size;
    } else if (code == '"' || code == '`') {
      quoted(text_[at_]);
    } else if (digit_at(at_) || (code == '.' && digit_at(at_ + 1))) {
      number();
    } else if (starts_name(code)) {
      name();
    } else {
      symbol(size);
    }
  }

  void add(Token::Kind kind, std::string_view spelling, std::size_t begin) {
    tokens_.push_back({kind, std::string(spelling), {begin, at_}});
  }

  void end_statement() {
    if (tokens_.empty()) return;
    const std::size_t end = tokens_.back().place.end;
    tokens_.push_back({Token::end_of_statement, "", {end, end}});
    statements_.push_back(std::exchange(tokens_, {}));
  }

  void quoted(char quote) {
    const std::size_t begin = at_;
    const std::size_t close = text_.find_first_of(std::string{quote, '\n'}, begin + 1);
    if (close == std::string_view::npos || text_[close] != quote)
      source_.fail({begin, begin + 1}, "this quote is never closed");
    for (++at_; at_ < close;) at_ += character().size;
    ++at_;
    if (quote == '`' && close == begin + 1) source_.fail({begin, at_}, "a name cannot be empty");
    add(quote == '"' ? Token::text : Token::quoted_name, text_.substr(begin + 1, close - begin - 1), begin);
  }

  void number() {
    const std::size_t begin = at_;
    while (digit_at(at_) || text_.substr(at_).starts_with('.')) ++at_;
    if (at_ + 1 < text_.size() && (text_[at_] == 'e' || text_[at_] == 'E')) {
      const std::size_t digits = at_ + (text_[at_ + 1] == '-' || text_[at_ + 1] == '+' ? 2 : 1);
      if (digit_at(digits)) at_ = digits;
      while (digit_at(at_)) ++at_;
    }
    add(Token::number, text_.substr(begin, at_ - begin), begin);
  }

  void name() {
    const std::size_t begin = at_;
    while (at_ < text_.size() && continues_name(character().code)) at_ += character().size;
    const std::string_view word = text_.substr(begin, at_ - begin);
    const bool is_operator = word == "and" || word == "or" || word == "not" || word == "in";
    add(is_operator ? Token::symbol : Token::name, word, begin);
  }

  void symbol(std::size_t size) {
    const std::size_t begin = at_;
    const std::string_view rest = text_.substr(at_);
    for (const auto& [typed, meant] : symbol_spellings) {
      if (!rest.starts_with(typed)) continue;
      at_ += typed.size();
      return add(Token::symbol, meant, begin);
    }
    for (const auto& [typed, advice] : foreign_spellings)
      if (rest.starts_with(typed))
        source_.fail({begin, begin + typed.size()}, fmt::format("unexpected '{}'; {}", typed, advice));
    at_ += size;
    if (std::string_view("+-*/^()[],=~<>':").find(rest[0]) == std::string_view::npos)
      source_.fail({begin, at_},
                   fmt::format("unexpected character '{}'; a name that contains it needs backticks",
                               rest.substr(0, size)));
    if (rest[0] == '(' || rest[0] == '[') open_.push_back({begin, at_});
    if (rest[0] == ')' || rest[0] == ']') {
      if (open_.empty()) source_.fail({begin, at_}, "this bracket closes nothing");
      open_.pop_back();
    }
    add(Token::symbol, rest.substr(0, 1), begin);
  }

  const Source& source_;
  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<Place> open_;
  std::vector<Token> tokens_;
  std::vector<std::vector<Token>> statements_;
};

}  // namespace

std::vector<std::vector<Token>> tokenize(const Source& source) { return Lexer(source).run(); }

}  // namespace shoal
