#include "host/report/html.hpp"

#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <fmt/format.h>

#include <cmath>

#include "host/support/text.hpp"

namespace shoal::html {
namespace {

/// The colours of series are Okabe and Ito's, which most colour-blind readers can tell apart.
constexpr const char* style = R"(
:root { color-scheme: light dark; --ink: #1c2228; --paper: #fff; --faint: #5d6872; --rule: #d9dee3;
  --good: #17733b; --bad: #b3261e; --blue: #0072b2 }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e3e7eb; --paper: #14181c; --faint: #9ba7b2;
  --rule: #333c44; --good: #6fd08f; --bad: #ff8f85; --blue: #56b4e9 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 72rem;
  margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.1rem; color: var(--faint) }
h2 { font-size: 1.2rem; margin: 2rem 0 .2rem; break-after: avoid }
h2 + p { color: var(--faint); margin-top: 0; break-after: avoid }
#verdict { border-left: .4rem solid; padding: .1rem 1rem }
#verdict h2 { font-size: 1.5rem; margin: .4rem 0 }
#verdict p, #verdict li { color: var(--ink) }
.good { color: var(--good) } .bad { color: var(--bad) }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
td, th { padding: .15rem .6rem; text-align: right; border-bottom: 1px solid var(--rule) }
td:first-child, th:first-child, .words { text-align: left }
pre { white-space: pre-wrap; font-size: .85rem }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: .6rem }
.large .grid { grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)) }
.pairs { display: grid; gap: .2rem }
figure { margin: 0; break-inside: avoid; max-width: 35rem; min-width: 0 }
figcaption { font-weight: 600; font-size: .85rem; text-align: center }
svg { display: block; width: 100%; font-size: 13px; color: var(--blue) }
svg text { fill: var(--faint) }
path { fill: none; stroke: currentColor; stroke-width: 1.6; stroke-linejoin: round }
.axes { stroke: var(--rule); stroke-width: 1 }
.area { fill: currentColor; fill-opacity: .22; stroke: none }
.dots { stroke-width: 4.5; stroke-linecap: round; stroke-opacity: .8 }
.dust { stroke-width: 2.5; stroke-linecap: round; stroke-opacity: .45 }
.spans { stroke-width: 2; stroke-opacity: .45 }
.dashed { stroke-dasharray: 5 4; color: var(--faint) }
.ink { color: var(--ink) } .faint { color: var(--faint) }
.c1 { color: #e69f00 } .c2 { color: #009e73 } .c3 { color: #cc79a7 } .c4 { color: #d55e00 } .c5 { color: #999 }
@media print { body { font-size: 10pt; margin: 0 } .grid { grid-template-columns: repeat(3, 1fr) }
  .wide { overflow: visible } }
)";

}  // namespace

std::string escaped(std::string_view text, std::size_t most) {
  const auto is_within_a_character = [](char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
  };
  while (most > 0 && most < text.size() && is_within_a_character(text[most])) --most;
  return boost::property_tree::xml_parser::encode_char_entities(printable(text.substr(0, most))) +
         (text.size() > most ? "…" : "");
}

std::string number(double value, int digits) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value, digits) : "–";
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  if (rows.size() < 2) return "";
  std::string text = "<div class=wide><table>";
  for (const std::vector<std::string>& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                          cell.size() > 30 ? " class=words" : "", escaped(cell, 400));
    text += "</tr>\n";
  }
  return text + "</table></div>\n";
}

std::string list(const std::vector<std::string>& items) {
  constexpr std::size_t most = 20;
  std::string text;
  for (std::size_t k = 0; k < std::min(most, items.size()); ++k)
    text += fmt::format("<li>{}</li>\n", escaped(items[k], 1000));
  if (items.size() > most) text += fmt::format("<li>run.json has {} more.</li>", items.size() - most);
  return items.empty() ? "" : fmt::format("<ul>{}</ul>\n", text);
}

std::string section(std::string_view title, std::string_view caption, const std::string& content) {
  return content.empty()
             ? ""
             : fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title, caption, content);
}

std::string grid(const std::string& plots) {
  return plots.empty() ? "" : fmt::format("<div class=grid>{}</div>\n", plots);
}

std::string first_of(std::size_t shown, std::size_t all) {
  return shown < all ? fmt::format(" The first {} of {} are shown.", shown, all) : "";
}

std::string page(std::string_view title, const std::string& body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang=en><head><meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}</body></html>
)",
                     escaped(title), style, body);
}

}  // namespace shoal::html
