#include "host/backend/cpu/compiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "host/backend/kernel_cache.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// Runs a program without a shell, with its output going to `log`. Returns whether it succeeded.
bool run_program(std::vector<std::string> words, const fs::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw Error(fmt::format("cannot run {}: {}", words[0], std::generic_category().message(error)));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM))
    throw Stopped("Stopped while compiling.");
  return status == 0;
}

}  // namespace

fs::path find_compiler() {
  const char* chosen = std::getenv("SHOAL_CXX");
  const char* search_path = std::getenv("PATH");
  for (const char* name : chosen != nullptr ? std::vector{chosen} : std::vector{"c++", "g++", "clang++"}) {
    std::istringstream folders(search_path != nullptr ? search_path : "/usr/bin");
    for (std::string folder; std::getline(folders, folder, ':');)
      if (fs::path candidate = fs::path(folder) / name; access(candidate.c_str(), X_OK) == 0)
        return candidate;
  }
  throw Error(fmt::format(
      "Shoal compiles each model, but {}; install g++ or clang++, or set SHOAL_CXX to a C++ compiler",
      chosen != nullptr ? fmt::format("SHOAL_CXX ({}) is not a program", chosen)
                        : "no C++ compiler is on the PATH"));
}

std::string compile_shared_object(const std::string& source, const std::vector<std::string>& flags,
                                  const fs::path& folder) {
  write_kernel_headers(folder);
  write_file(folder / "kernel.cpp", source);
  std::vector<std::string> command{find_compiler(),
                                   folder / "kernel.cpp",
                                   "-I",
                                   folder,
                                   "-o",
                                   folder / "kernel.so",
                                   "-std=c++20",
                                   "-shared",
                                   "-fPIC",
                                   "-pipe",
                                   "-Werror=frame-larger-than=7000000",
                                   "-fvisibility=hidden",
                                   "-DSHOAL_KERNEL"};
  command.insert(command.end(), flags.begin(), flags.end());
  if (run_program(command, folder / "log")) return read_file(folder / "kernel.so");
  const std::string log = read_file(folder / "log");
  if (log.find("frame-larger-than") != std::string::npos)
    throw InputError(
        "the model is too large: one solve's states and derivatives must fit in 7 MB. Use fewer states or "
        "parameters");
  throw Error(fmt::format("{} could not compile the model's kernels:\n{:.4000}", command[0], log));
}

}  // namespace shoal
