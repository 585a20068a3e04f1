// The public interface as the Python module shoal._core. The package beside it adds only Python's own habits.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "shoal/shoal.hpp"

namespace shoal {
namespace {

namespace nb = nanobind;
using Path = std::filesystem::path;
using Numbers = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

nb::ndarray<nb::numpy, double> as_array(std::vector<double> values) {
  auto* kept = new std::vector<double>(std::move(values));
  return {kept->data(), {kept->size()}, nb::capsule(kept, [](void* memory) noexcept {
            delete static_cast<std::vector<double>*>(memory);
          })};
}

/// Runs `work` without the GIL. Ten times a second it calls `poll(stage, share)`, so Python's signal handlers
/// run too. What they raise stops the work, and is then raised here.
template <class Options, class Work>
Run interruptibly(Options options, const nb::callable& poll, const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds interval(100);
  const std::thread::id caller = std::this_thread::get_id();
  Clock::time_point due = Clock::now() + interval;
  std::pair<std::string, double> latest;
  std::exception_ptr raised;
  std::atomic<bool> has_raised = false;
  options.should_stop = [&] {
    if (has_raised || std::this_thread::get_id() != caller || Clock::now() < due) return has_raised.load();
    due = Clock::now() + interval;
    const nb::gil_scoped_acquire gil;
    try {
      poll(latest.first, latest.second);
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      has_raised = true;
    }
    return has_raised.load();
  };
  options.progress = [&](const std::string& stage, double share) {
    if (std::this_thread::get_id() == caller) latest = {stage, share};
    options.should_stop();
  };
  std::optional<Run> run;
  try {
    const nb::gil_scoped_release released;
    run = work(options);
  } catch (const Stopped&) {
    if (!raised) throw;
  }
  if (raised) std::rethrow_exception(raised);
  return std::move(*run);
}

template <class Options>
void add_command(nb::module_& module, const char* name,
                 Run (*command)(const Problem&, const Path&, const Options&)) {
  module.def(name, [command](const Problem& problem, const Path& folder, const Options& options,
                             const nb::callable& poll) {
    return interruptibly(options, poll,
                         [&](const Options& given) { return command(problem, folder, given); });
  });
}

template <class Class, class Owner, class Choice>
void add_choice(Class& type, const char* name, Choice Owner::*field) {
  type.def_prop_rw(
      name, [field](const Owner& options) { return name_of(options.*field); },
      [field, flag = std::string("--") + name](Owner& options, const std::string& word) {
        options.*field = choice_named<Choice>(word, flag);
      });
}

/// Each field has the name of the command's flag.
void add_options(nb::module_& module) {
  nb::class_<Options> options(module, "Options");
  options.def(nb::init())
      .def_rw("device", &Options::device)
      .def_rw("threads", &Options::threads)
      .def_rw("rtol", &Options::rtol)
      .def_rw("atol", &Options::atol)
      .def_rw("dt", &Options::dt)
      .def_rw("set", &Options::set);
  add_choice(options, "solver", &Options::solver);
  add_choice(options, "gradient", &Options::gradient);
  nb::class_<RunOptions, Options>(module, "RunOptions")
      .def_rw("seed", &RunOptions::seed)
      .def_rw("csv", &RunOptions::csv);
  nb::class_<FitOptions, RunOptions>(module, "FitOptions").def_rw("init", &FitOptions::init);
  nb::class_<SampleOptions, FitOptions> sampling(module, "SampleOptions");
  sampling.def(nb::init())
      .def_rw("chains", &SampleOptions::chains)
      .def_rw("ess", &SampleOptions::ess)
      .def_rw("draws", &SampleOptions::draws)
      .def_rw("by", &SampleOptions::by)
      .def_rw("resume", &SampleOptions::resume)
      .def_rw("checkpoint", &SampleOptions::checkpoint_seconds);
  add_choice(sampling, "method", &SampleOptions::method);
  nb::class_<CalibrateOptions, SampleOptions>(module, "CalibrateOptions")
      .def(nb::init())
      .def_rw("replicates", &CalibrateOptions::replicates);
  nb::class_<OptimizeOptions, FitOptions> optimizing(module, "OptimizeOptions");
  optimizing.def(nb::init()).def_rw("starts", &OptimizeOptions::starts).def_rw("by", &OptimizeOptions::by);
  add_choice(optimizing, "objective", &OptimizeOptions::objective);
  nb::class_<VariationalOptions, FitOptions> approximating(module, "VariationalOptions");
  approximating.def(nb::init()).def_rw("batch", &VariationalOptions::batch);
  add_choice(approximating, "family", &VariationalOptions::family);
  nb::class_<SimulateOptions, RunOptions>(module, "SimulateOptions")
      .def(nb::init())
      .def_rw("times", &SimulateOptions::times)
      .def_rw("trajectories", &SimulateOptions::trajectories)
      .def_rw("new", &SimulateOptions::fresh);
}

void add_inputs(nb::module_& module) {
  nb::class_<Input>(module, "Input").def(nb::init<std::string, std::string>());
  nb::class_<Problem>(module, "Problem").def(nb::init<Input>()).def_rw("data", &Problem::data);
  nb::class_<DataColumn>(module, "DataColumn")
      .def("__init__",
           [](DataColumn* column, const std::string& name, const Numbers& numbers) {
             new (column) DataColumn{name, {numbers.data(), numbers.data() + numbers.size()}};
           })
      .def_static("of_labels", [](const std::string& name, const std::vector<std::string>& labels) {
        return DataColumn{name, {}, labels};
      });
  module.def(
      "read_problem",
      [](const Path& model, const std::optional<Path>& data, const std::string& encoding) {
        return read_problem(model, data.value_or(""), encoding);
      },
      nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  module.def("read_input", read_input, WithoutGil());
  module.def("make_table", make_table, WithoutGil());
  module.def("read_values", read_values);
  module.def("read_grid", read_grid);
}

void add_results(nb::module_& module) {
  nb::class_<Run>(module, "Run")
      .def_ro("problems", &Run::problems)
      .def_ro("notes", &Run::notes)
      .def("text", [](const Run& run) { return to_text(run); });
  module.def("read_run", read_run, WithoutGil());
  module.def("read_draws", [](const Path& folder) {
    nb::list arrays;
    for (DrawArray& one : read_draws(folder))
      arrays.append(
          nb::make_tuple(one.name, one.chains, one.draws, one.labels, as_array(std::move(one.values))));
    return arrays;
  });
  module.def(
      "compare",
      [](const std::vector<Path>& runs, const Path& folder) { save_comparison(compare(runs), folder); },
      WithoutGil());
  module.def("devices", [] {
    nb::list list;
    for (const Device& device : devices())
      list.append(nb::make_tuple(device.name, device.description, device.usable));
    return list;
  });
}

void add_density(nb::module_& module) {
  module.def(
      "check",
      [](const Problem& problem, const Options& options) { return to_json(check(problem, options)); },
      WithoutGil());
  nb::class_<Density>(module, "Density")
      .def(nb::init<Problem, Options>(), WithoutGil())
      .def("parameters", &Density::parameters)
      .def("__call__", [](const Density& density, const Numbers& points, bool with_gradients) {
        Densities all = [&] {
          const nb::gil_scoped_release released;
          return density({points.data(), points.size()}, with_gradients);
        }();
        return nb::make_tuple(as_array(std::move(all.log_likelihood)), as_array(std::move(all.log_prior)),
                              as_array(std::move(all.likelihood_gradient)),
                              as_array(std::move(all.prior_gradient)));
      });
}

}  // namespace
}  // namespace shoal

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace shoal;
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<InputError> input_error(module, "InputError",
                                              nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  module.def("version", version);
  add_options(module);
  add_inputs(module);
  add_results(module);
  add_density(module);
  add_command(module, "sample", sample);
  add_command(module, "optimize", optimize);
  add_command(module, "variational", variational);
  add_command(module, "simulate", simulate);
  add_command(module, "calibrate", calibrate);
  module.def(
      "predict",
      [](const Path& fit, const std::optional<Input>& data, const Path& folder,
         const SimulateOptions& options, const nb::callable& poll) {
        return interruptibly(options, poll,
                             [&](const SimulateOptions& given) { return predict(fit, data, folder, given); });
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}
