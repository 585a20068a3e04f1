// The exceptions that Shoal throws. Their messages are written for the user.
#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace shoal {

/// Something outside the user's inputs went wrong: a compiler, a device or a disk.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The model, the data or an option is at fault. The message names the file, the line and the cause.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The caller asked the run to stop.
class Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace shoal
#pragma GCC visibility pop
