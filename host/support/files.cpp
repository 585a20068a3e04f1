#include "host/support/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "shoal/error.hpp"

namespace shoal {
namespace {

std::string last_cause() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("{}: cannot read: {}", path.string(), last_cause()));
  if (is_directory(path)) throw InputError(fmt::format("{}: is a folder, not a file", path.string()));
  const auto require_size = [&](std::size_t size) {
    if (size > most_bytes)
      throw InputError(fmt::format("{}: is larger than the {} MB that such a file may be", path.string(),
                                   most_bytes / 1000000));
    return size;
  };
  std::string bytes;
  if (is_regular_file(path)) bytes.reserve(require_size(file_size(path)));
  for (std::array<char, 1 << 16> block{}; file.read(block.data(), block.size()).gcount() > 0;
       require_size(bytes.size()))
    bytes.append(block.data(), file.gcount());
  if (file.bad()) throw InputError(fmt::format("{}: cannot read: {}", path.string(), last_cause()));
  return bytes;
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

void flush_to_disk(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool flushed = file >= 0 && fsync(file) == 0;
  close(file);
  if (!flushed) throw Error(fmt::format("{}: cannot write to disk", path.string()));
}

std::filesystem::path partial_prefix(const std::filesystem::path& path) {
  return path.parent_path() / fmt::format(".{}.partial-", path.filename().string());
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
