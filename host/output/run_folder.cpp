#include "host/output/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "host/output/saved_run.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// Two runs that end together take turns to replace a folder. Where a file system has no locks, they do
/// without.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : file_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(file_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(file_); }

 private:
  int file_;
};

}  // namespace

fs::path resolved_folder(const fs::path& folder) {
  const fs::path path = weakly_canonical(absolute(folder));
  return path.has_filename() ? path : path.parent_path();
}

void check_destination(const fs::path& folder) {
  const fs::path path = resolved_folder(folder);
  if (exists(path) && !(is_directory(path) && (fs::is_empty(path) || is_run_folder(path))))
    throw InputError(fmt::format(
        "{} exists and is not a run of Shoal's, so it is left alone; choose another folder with -o",
        folder.string()));
  fs::path parent = path.parent_path();
  while (!exists(parent)) parent = parent.parent_path();
  if (!is_directory(parent) || access(parent.c_str(), W_OK) != 0)
    throw InputError(fmt::format("cannot write in {}; choose another folder with -o", parent.string()));
}

void write_run_folder(const fs::path& folder, const std::function<void(const fs::path&)>& fill) {
  const fs::path path = resolved_folder(folder);
  create_directories(path.parent_path());
  const ScratchFolder scratch(partial_prefix(path));
  const fs::path fresh = scratch.path() / "new";
  create_directory(fresh);
  fill(fresh);
  for (const fs::path& file : fs::directory_iterator(fresh)) flush_to_disk(file);

  const FolderLock lock(path.parent_path());
  check_destination(folder);
  if (!exists(path)) return fs::rename(fresh, path);

  std::vector<std::string> own_files = files_of_run(path);
  // A fit of the folder's own simulated data must not take them away.
  if (exists(path / "simulated.csv") && exists(fresh / "data.csv") &&
      read_file(path / "simulated.csv") == read_file(fresh / "data.csv"))
    std::erase_if(own_files,
                  [](const std::string& name) { return name == "simulated.csv" || name == "truth.csv"; });
  for (const fs::path& entry : fs::directory_iterator(path))
    if (std::ranges::count(own_files, entry.filename().string()) == 0 && !exists(fresh / entry.filename()))
      copy(entry, fresh / entry.filename(), fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  // Every command has the same default folder, so a quick look with one must not cost another's draws.
  if (exists(path / "draws.nc") && command_of_run(path) != command_of_run(fresh)) {
    const fs::path kept = fresh / fmt::format("earlier-{}.run", command_of_run(path));
    if (is_run_folder(kept))
      for (const std::string& name : files_of_run(kept)) remove(kept / name);
    create_directory(kept);
    for (const std::string& name : own_files)
      if (exists(path / name)) copy(path / name, kept / name, fs::copy_options::skip_existing);
  }
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) return;
  // Network file systems cannot exchange two folders in one step.
  fs::rename(path, scratch.path() / "old");
  fs::rename(fresh, path);
}

}  // namespace shoal
