#include "host/support/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "shoal/error.hpp"

namespace shoal {
namespace {

std::string last_cause() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("{}: cannot read: {}", path.string(), last_cause()));
  if (is_directory(path)) throw InputError(fmt::format("{}: is a folder, not a file", path.string()));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes, std::ios::openmode mode) {
  std::ofstream file(path, std::ios::binary | mode);
  file.write(bytes.data(), std::ssize(bytes));
  file.close();
  if (!file) throw Error(fmt::format("{}: cannot write: {}", path.string(), last_cause()));
}

void require_room(const std::filesystem::path& path, std::int64_t bytes) {
  const int file = creat(path.c_str(), 0666);
  const int cause = file < 0 ? errno : posix_fallocate(file, 0, bytes);
  close(file);
  if (cause != 0)
    throw Error(fmt::format("{}: cannot write: {}", path.string(), std::generic_category().message(cause)));
  resize_file(path, 0);
}

ScratchFolder::ScratchFolder(const std::filesystem::path& prefix) {
  std::string name = prefix.string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Error(fmt::format("{}: cannot write here: {}", prefix.parent_path().string(), last_cause()));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace shoal
