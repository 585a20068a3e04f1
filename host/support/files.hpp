// Reading and writing whole files, with errors that name the file.
#pragma once

#include <filesystem>
#include <ios>
#include <string>
#include <string_view>

namespace shoal {

/// Throws InputError if the file cannot be read, or is larger than `most_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes = 2'000'000'000);

void write_file(const std::filesystem::path& path, std::string_view bytes,
                std::ios::openmode mode = std::ios::trunc);

/// Throws Error unless a file of this size can be made. It leaves the file empty.
void require_room(const std::filesystem::path& path, std::int64_t bytes);

void flush_to_disk(const std::filesystem::path& path);

/// Of the hidden folder in which a new `path` is made, so that it can be renamed into place.
std::filesystem::path partial_prefix(const std::filesystem::path& path);

/// A new private folder that is removed, with whatever is still in it, when this object goes.
class ScratchFolder {
 public:
  /// The folder's name is `prefix` and some random letters.
  explicit ScratchFolder(const std::filesystem::path& prefix);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace shoal
