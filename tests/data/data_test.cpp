// Tables as people save them, and data that do not suit the model.
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string decay = "k ~ flat()\nx(0) = 2\nx' = -k * x\n";
const std::string observed = decay + "observe conc ~ lognormal(log(x), 0.5)\n";

Schedule schedule_of(const std::string& model_text, const std::string& data) {
  const Model model = build_model({"m.shoal", model_text});
  return make_schedule(model, Table("d.csv", data, wanted_columns(model)));
}

TEST(Tables, EachWayOfSavingGivesTheCleanFilesRows) {
  for (const char* data :
       {"time,conc\n0.5,1.25\n2,1e-3\n", "\uFEFFtime,conc\r\n0.5,1.25\r\n2,0.001",
        "time,conc\r0.5,1.25\r2,.001\r", "\"\",\"time\",\"conc\"\n\"1\",0.5,1.25\n\"2\",2,0.001\n",
        "time;conc\n0,5;1,25\n2;0,001\n", "time\tconc\n0.5\t1.25\n2\t0.001\n",
        "  time   conc\n   0.5   1.25\n   2    0.001 \n", " Time , CONC \n 0.5 , 1.25 \n2,+0.001\n",
        "Study of conc over time\n\n# time, conc and units\ntime,conc\n0.5,1.25\n# break\n\n2,0.001\n,\n\n",
        "# time,conc\n0.5,1.25\n2,0.001\n",
        "time,conc,note\n0.5,1.25,\"two\n\nlines, \"\"quoted\"\"\"\n2,0.001,café\n",
        "\"time\" \"conc\"\n\"1\" 0.5 1.25\n\"2\" 2 0.001\n", "time;conc\n0.5;1.250\n2;0.001\n",
        "time,conc\n0.5,1.25\n#1,7\n2,0.001\n", "time,conc,,\n0.5,1.25,,\n2,0.001\n",
        "time,conc\n2,0.001\n1,NA\n0.5,1.25\n", "time,conc\n\"0,5\",\"1,25\"\n2,\"0,001\"\n"}) {
    const Schedule schedule = schedule_of(observed, data);
    EXPECT_THAT(schedule.elapsed, ElementsAre(0.5, 2)) << data;
    EXPECT_THAT(schedule.columns[0], ElementsAre(1.25, 0.001)) << data;
  }
}

TEST(Tables, EachFaultNamesTheLineAndTheCause) {
  for (const auto& [data, message] : std::vector<std::pair<std::string, std::string>>{
           {"time,conc\n1,2\n\n2,BQL\n", "d.csv:4: column 'conc' has 'BQL', which is not a number"},
           {"time,conc\n1,0\n", "d.csv:2: column 'conc' is 0, which lognormal (m.shoal:4) cannot produce"},
           {"time,conc\n1,\"1,234\"\n", "could mark decimals or thousands"},
           {"time;conc\n1.5;1,234\n2.5;987\n", "could mark decimals or thousands"},
           {"time;conc\n1;1.234\n2;1,5\n", "could mark decimals or thousands"},
           {"time;conc\n0,5;250\n2;1.010\n", "d.csv:3: column 'conc' has '1.010', whose point could mark"},
           {"sample,time,conc\na,1,2\n#3,2,3\n", "d.csv:3: this could be a comment or a row"},
           {"time,conc\n1,2,5\n", "d.csv:2: this row has 3 cells, but the header has 2"},
           {"time,conc\n1,\"2\n2,3\n", "d.csv:2: a quote is never closed"},
           {"time,conc\n1,1\n#DIV/0!,2\n", "d.csv:3: column 'time' has '#DIV/0!'"},
           {"time,conc\n1,inf\n", "not a number"},
           {"time,conc\nNA,2\n", "d.csv:2: column 'time' is missing"},
           {"time,conc\n1,2\n-1,2\n", "d.csv:3: the time is before the start"},
           {"time,conc\n1900,1\n1920,2\n", "'time time from first'"},
           {"time,conc\n1978-01-22,1\n", "the model needs a start"},
           {"time,conc\n03/04/2020,1\n", "could be 2020-04-03 or 2020-03-04"},
           {"time,conc\n13/04/2020,1\n04/14/2020,1\n",
            "d.csv:3: column 'time' has '04/14/2020', which is not a date"},
           {"time,cocn\n1,2\n", "d.csv has no column 'conc'; did you mean 'cocn'?"},
           {"day,conc\n1,2\n", "'time COLUMN'"},
           {"time,Conc,CONC\n1,2,3\n", "could be column 2 ('Conc') or column 3 ('CONC')"},
           {"time,conc,AMT\n1,2,100\n", "doses would be lost"},
           {"PK\3\4", "spreadsheet"},
           {"", "the file is empty"}}) {
    const std::string& text = data;
    EXPECT_THAT(input_error([&] { schedule_of(observed, text); }), HasSubstr(message)) << data;
  }
}

TEST(Data, ValuesThatTheDistributionCannotProduceAreRefused) {
  const auto error = [](const std::string& law, const std::string& row) {
    return input_error([&] { schedule_of("data n\np ~ flat()\nobserve y ~ " + law, "y,n\n" + row); });
  };
  EXPECT_THAT(error("poisson(p)", "2.5,1"),
              HasSubstr("d.csv:2: column 'y' is 2.5, which poisson (m.shoal:3) cannot produce"));
  EXPECT_THAT(error("binomial(n, p)", "4,3"), HasSubstr("'y' is 4, which binomial"));
  EXPECT_THAT(error("bernoulli(p)", "2,1"), HasSubstr("'y' is 2, which bernoulli"));
  EXPECT_THAT(error("uniform(0, n)", "2,1"), HasSubstr("'y' is 2, which uniform"));
  EXPECT_THAT(error("normal(p, n)", "2,0"),
              HasSubstr("the sd of normal (m.shoal:3) is 0 here, but must be positive"));
  EXPECT_THAT(error("normal(p * n, 1)", "2,NA"),
              HasSubstr("d.csv:2: column 'n' is missing, but normal (m.shoal:3) needs it"));
  EXPECT_EQ(error("normal(p * n, 1)", "NA,NA"), "no error");
}

TEST(Data, RowsAtTheStartRepeatedOrUnsortedAreEachScoredOnce) {
  const double found = Problem(decay + "observe y ~ normal(x, 1)", "time,y\n2,1\n0,3\n1,0\n2,5\n0,2\n")
                           .at({0.5})
                           .log_likelihoods()[0];
  const auto term = [](double t, double y) {
    return -0.5 * (std::pow(y - 2 * std::exp(-0.5 * t), 2) + std::log(2 * M_PI));
  };
  EXPECT_NEAR(found, term(2, 1) + term(0, 3) + term(1, 0) + term(2, 5) + term(0, 2), 1e-5);
  EXPECT_NEAR(Problem(decay + "observe y ~ normal(x, 1)", "time,y\n0,3\n").at({0.5}).log_likelihoods()[0],
              term(0, 3), 1e-14);
}

TEST(Data, AMissingCellIsDroppedForItsColumnOnly) {
  Problem problem("m ~ flat()\nobserve a ~ normal(m, 1)\nobserve b ~ normal(m, 1)",
                  "a,b\n1,\n.,10\nNaN,NA\n100,1000\n");
  EXPECT_EQ(problem.at({0}).likelihood_gradients()(0, 0), 1111);
  EXPECT_EQ(problem.schedule.scored[0].missing, 2);
  EXPECT_EQ(problem.schedule.observations(), 4);
}

TEST(Data, ConditionsTextAndInputsOfTheBranchNotTaken) {
  Problem problem(
      "data arm, dose\nm ~ flat()\nplacebo = \"none\"\nobserve log(y) ~ normal(if(arm == placebo, m, m * "
      "dose), 1) if t < 5 and site != \"B\"",
      "time,y,arm,dose,site\n1,2,none,NA,A\n2,3,drug,10,A\n3,0,drug,10,B\n9,7,drug,NA,A\n");
  EXPECT_NEAR(problem.at({0}).likelihood_gradients()(0, 0), std::log(2) + 10 * std::log(3), 1e-13);
}

TEST(Data, TextMatchesHoweverItsAccentsAreSavedOrIsRefused) {
  const std::string model = "m ~ flat()\nobserve y ~ normal(m, 1) if site == \"caf\u00e9\"";
  EXPECT_EQ(schedule_of(model, "y,site\n1,cafe\u0301\n2,caf\u00e9\n3,cafe\n").observations(), 2);
  EXPECT_THAT(input_error([&] { schedule_of(model, "y,site\n1,caf\xe9\n"); }),
              HasSubstr("d.csv:2: column 'site' is not UTF-8"));
  EXPECT_THAT(input_error([&] { schedule_of(model, "y,site\n1,Caf\u00e9\n"); }),
              HasSubstr("differs only in case"));
}

TEST(Data, TextThatNoRowHasIsRefused) {
  EXPECT_THAT(input_error([] {
                schedule_of("m ~ flat()\nobserve y ~ normal(m, 1) if arm != \"treatd\"",
                            "y,arm\n1,treated\n2,none\n");
              }),
              HasSubstr("the column has: none, treated"));
}

TEST(Data, PooledSubjectsAndUnusedParametersAreNoted) {
  EXPECT_THAT(
      schedule_of(observed + "spare ~ normal(m, 1)\nm ~ flat()", "ID,time,conc\n1,1,1\n2,1,2\n").notes,
      ElementsAre(HasSubstr("No observation depends on 'spare'"), HasSubstr("column 'ID'")));
}

TEST(Data, AColumnMayFeedTheEquationsIfItIsConstant) {
  const std::string model = "data d\nk ~ flat()\nx(0) = d\nx' = -k * d\nobserve x ~ normal(x, 1)";
  EXPECT_NEAR(Problem(model, "time,x,d\n1,0,3\n2,0,3\n").at({0}).likelihood_gradients()(0, 0), 27, 1e-12);
  EXPECT_THAT(input_error([&] { schedule_of(model, "time,x,d\n1,0,3\n2,0,4\n"); }),
              HasSubstr("d.csv:3: column 'd' changes here"));
}

TEST(Data, ANameThatCouldBeAConstantOrAColumnIsRefused) {
  EXPECT_THAT(input_error([] {
                schedule_of("dose = 3\nm ~ flat()\nobserve y ~ normal(m, 1) if dose > 0", "y,dose\n1,0\n");
              }),
              HasSubstr("could be the model's definition or the column"));
}

TEST(Data, AWindowBeforeTheStartAndBadCensoringAreRefused) {
  const auto error = [](const std::string& law, const std::string& row) {
    return input_error([&] { schedule_of(decay + "observe y ~ " + law, "time,y,c,l\n" + row); });
  };
  EXPECT_THAT(error("poisson(flow(x, 7))", "5,1,,"),
              HasSubstr("d.csv:2: the window of the flow (m.shoal:4) opens 2 before"));
  EXPECT_THAT(error("poisson(flow(x, c))", "5,1,0,"), HasSubstr("is 0 here, but must be positive"));
  EXPECT_THAT(error("normal(x, 1) censored c", "5,1,2,"), HasSubstr("must be 1 (below), -1 (above) or 0"));
  EXPECT_THAT(error("normal(x, 1) censored c", "5,1,,"), HasSubstr("column 'c' is missing"));
  EXPECT_THAT(error("normal(x, 1) censored c", "5,,1,"), HasSubstr("record the limit of measurement"));
  EXPECT_THAT(error("normal(x, 1) censored c limit l", "5,1,1,3"),
              HasSubstr("must be below the recorded value"));
}

TEST(Data, TheStartTime) {
  EXPECT_THAT(
      schedule_of(observed + "time day from \"1978-01-21\"", "day,conc\n1978-03-01,1\n1978-01-22 12:00,1\n")
          .elapsed,
      ElementsAre(1.5, 39));
  EXPECT_THAT(schedule_of(observed + "time year from first", "year,conc\n1899,NA\n1901,1\n").elapsed,
              ElementsAre(2));
  EXPECT_THAT(schedule_of(observed + "time time from -2", "time,conc\n1,1\n").elapsed, ElementsAre(3));
  Problem problem("time y from 1900\na ~ flat()\nx(0) = t\nx' = a * t\nobserve x ~ normal(x - t, 1)",
                  "y,x\n1902,0\n");
  EXPECT_NEAR(problem.at({0}).likelihood_gradients()(0, 0), 2 * 3802, 1e-6);
}

}  // namespace
}  // namespace shoal::testing
