// What expressions mean, and what a mistake in a model is called.
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

using ::testing::HasSubstr;

double value(const std::string& text) {
  const Model model = build_model({"m.shoal", "p ~ flat()\n" + text});
  return model.reports.at(0).value->known.value();
}

std::string error(const std::string& text) {
  return input_error([&] { build_model({"m.shoal", text}); });
}

TEST(Language, OperatorsBindAsInMathematics) {
  for (const auto& [text, expected] :
       std::vector<std::pair<std::string, double>>{{"-2^2", -4},
                                                   {"2^3^2", 512},
                                                   {"2^-1", 0.5},
                                                   {"2^-1 * 4", 2},
                                                   {"8 / 4 / 2", 1},
                                                   {"7 - 2 - 1", 4},
                                                   {"1 + 2 * 3", 7},
                                                   {"-2 * -3", 6},
                                                   {"1 + 1 == 2", 1},
                                                   {"not 1 > 2", 1},
                                                   {"1 or 1 and 0", 1},
                                                   {"not 0 and 0", 0},
                                                   {"2 and 3", 1},
                                                   {"(2 <= 2) + (2 >= 3) + (2 != 3)", 2},
                                                   {"if(0, 1, 2)", 2},
                                                   {".5e1 + 1.E-1", 5.1},
                                                   {"log10(1000)", 3},
                                                   {"cos(pi)", -1}})
    EXPECT_NEAR(value("report r = " + text), expected, 1e-15) << text;
}

TEST(Language, StatementsComeInAnyOrderAndContinueOverLines) {
  EXPECT_EQ(value("report r = f(a,  # comment\n  3) +\n  1\nf(x, a) = x * a + g(x)\ng(y) = a\na = 2"), 9);
}

TEST(Language, NamesMayBeUnicodeQuotedOrAKeywordOrFunction) {
  EXPECT_EQ(value("α = 1\n`Cases (new)` = 2\ngamma = 3\ndose = 4\nexp = 5\ntime = 6\ndata = 7\nobserve = 8\n"
                  "report r = α + `Cases (new)` + gamma + dose + exp * exp(0) + time + data + observe"),
            36);
}

TEST(Language, ReadsTextAsEditorsSaveIt) {
  EXPECT_EQ(value("\uFEFFa\u00a0= 3\r\nreport r = a \u2212 1\r\n"), 2);
}

TEST(Language, AnErrorQuotesTheLineAndSuggestsTheNearMiss) {
  EXPECT_EQ(error("α, beta ~ flat()\nu(0) = 1\nu' = (α - bta * u) * u\n"),
            "m.shoal:3:11: unknown name 'bta'; did you mean 'beta'?\n"
            "    3 | u' = (α - bta * u) * u\n"
            "      |           ^~~");
}

TEST(Language, EachMistakeIsNamed) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a ~ normal(0, 1", ":2:11: this bracket is never closed"},
           {"a = 2 p", "is an operator such as * missing?"},
           {"a = p ** 2", "write a power as x^2"},
           {"a = 1 < p < 3", "'a < b and b < c'"},
           {"a = 1\na = 2", ":3:1: 'a' is already defined at m.shoal:2"},
           {"a = b\nb = a", "a -> b -> a"},
           {"f(x) = f(x + 1)", "depends on itself"},
           {"f(x) = x + nothing", "unknown name 'nothing'"},
           {"a = p\n  - 1", "end it with the operator"},
           {"a <- 1", "write = to define"},
           {"a = ln(p)", "did you mean 'log'?"},
           {"t = 1", "'t' is reserved"},
           {"x' = 1", "add x(0) = ..."},
           {"x'' = 1\nx(0) = 0", "add x'(0) = ..."},
           {"x(0) = 1", "there is no equation x' ="},
           {"x(1900) = 1\nx' = 0", "write x(0)"},
           {"dx/dt = 1", "write a derivative as x' ="},
           {"x(0) = y\ny(0) = 1\nx' = 0\ny' = 0", "an initial value cannot use a state"},
           {"a ~ gamma(2, 3)", "gamma(shape, rate = ...) or gamma(shape, scale = ...)"},
           {"a ~ exponential(1)", "exponential(rate = ...) or exponential(scale = ...)"},
           {"observe y ~ negbinomial(p, 2)", "negbinomial(mean = ..., size = ...)"},
           {"a ~ nromal(0, 1)", "did you mean 'normal'?"},
           {"a ~ normal(0, -1)", "sd must be positive, but is -1"},
           {"a ~ normal(0)", "normal takes 2 arguments, not 1"},
           {"a ~ uniform(2, 1)", "'a' has no room"},
           {"a ~ lognormal(0, 1) in (-2, -1)", "'a' has no room"},
           {"a ~ poisson(2)", "a parameter must be continuous"},
           {"a = normal(0, 1)", "it follows ~, not ="},
           {"data w\na ~ normal(w, 1)", "a prior cannot use states, time or columns"},
           {"x(0) = 0\nx' = if(t == 5, 1, 0)", "holds for only an instant"},
           {"x(0) = 0\nx' = flow(x, 1)", "only observations and reports can use it"},
           {"x(0) = 0\nx' = 1\nreport r = flow(x, p)", "a positive constant or a column"},
           {"x(0) = 0\nx' = 1\nat t = x: x = 0", "write 'when t > ...:'"},
           {"x(0) = 0\nx' = 1\nat 5: x = 0", "as in 'at t = 5: x = x + 1'"},
           {"x(0) = 0\nx' = 1\nwhen x - 1: x = 0", "'when' takes a comparison"},
           {"x(0) = 0\nx' = 1\nwhen p > 1: x = 0", "never changes"},
           {"x(0) = 0\nx' = 1\nwhen x > 1: p = 0", "'p' is not a state"},
           {"x(0) = 0\nx' = 1\ndose x lag x", "but no state"},
           {"x(0) = 0\nx' = 1\ndose x delay 2", "expected 'cmt', 'fraction', 'lag', 'duration' or 'rate'"},
           {"observe y ~ poisson(p) censored c", "only a continuous distribution"},
           {"obsreve y ~ normal(p, 1)", "did you mean 'observe'?"},
           {"a = " + std::string(300, '(') + "1" + std::string(300, ')'), "nested too deeply"}})
    EXPECT_THAT(error("p ~ flat()\n" + text), HasSubstr(message)) << text;
}

TEST(Language, WhatIsNotBuiltIsRefusedByName) {
  EXPECT_THAT(error("p ~ flat()\nobserve y ~ normal(p, 1) in (0, 1)"),
              HasSubstr("not supported yet: truncated"));
}

TEST(Language, NoTextOfTheUsersReachesTheGeneratedCode) {
  const Model model = build_model(
      {"m.shoal",
       "`*/ marker` ~ normal(0.123, 1)\nobserve `marker 2` ~ normal(`*/ marker`, 1) if c == \"marker\""});
  EXPECT_THAT(generate_code(model).source,
              ::testing::Not(::testing::AnyOf(HasSubstr("marker"), HasSubstr("1.23"))));
}

}  // namespace
}  // namespace shoal::testing
