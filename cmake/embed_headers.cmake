# Writes OUTPUT, a source file that holds the text of every header under ROOT/kernels.
file(GLOB_RECURSE headers RELATIVE "${ROOT}" "${ROOT}/kernels/*.hpp")
set(entries "")
foreach(header IN LISTS headers)
  file(READ "${ROOT}/${header}" text)
  string(APPEND entries "{\"${header}\", R\"shoal(${text})shoal\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"host/backend/kernel_cache.hpp\"
std::span<const shoal::KernelHeader> shoal::kernel_headers() {
static const KernelHeader headers[] = {\n${entries}};
return headers;
}
")
