#include "host/backend/kernel_cache.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>

#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;
constexpr std::size_t digest_size = 32;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path cache_location() {
  for (const auto& [variable, below] :
       {std::pair{"SHOAL_CACHE_DIR", "."}, {"XDG_CACHE_HOME", "shoal"}, {"HOME", ".cache/shoal"}})
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0')
      return fs::absolute(value) / below;
  throw Error("there is no home folder for the kernel cache; set SHOAL_CACHE_DIR to a folder of your own");
}

/// Cached kernels are run, so they are kept in a folder that no one else can write to.
fs::path cache_folder() {
  fs::path folder = (cache_location() / fmt::format("kernels-{}", geteuid())).lexically_normal();
  std::error_code ignored;
  create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() || (status.st_mode & S_IWOTH) != 0)
    throw Error(fmt::format("cannot keep the kernel cache in {}; set SHOAL_CACHE_DIR to a folder of your own",
                            folder.string()));
  return folder;
}

}  // namespace

void write_kernel_headers(const fs::path& folder) {
  for (const KernelHeader& header : kernel_headers()) {
    create_directories((folder / header.path).parent_path());
    write_file(folder / header.path, header.text);
  }
}

CachedKernel cached_kernel(const std::string& identity,
                           const std::function<std::string(const fs::path&)>& compile) {
  std::string key = identity;
  for (const KernelHeader& header : kernel_headers()) key += header.text;
  const fs::path folder = cache_folder();
  const fs::path path = folder / digest(key);

  if (is_regular_file(path)) {
    const std::string entry = read_file(path);
    std::string image = entry.substr(0, entry.size() - std::min(entry.size(), digest_size));
    if (entry.ends_with(digest(image))) return {path, std::move(image), false};
  }
  const ScratchFolder scratch(folder / "compiling-");
  std::string image = compile(scratch.path());
  write_file(scratch.path() / "entry", image + digest(image));
  fs::rename(scratch.path() / "entry", path);
  return {path, std::move(image), true};
}

}  // namespace shoal
