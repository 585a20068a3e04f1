# Run by CPack on the staged files. The .deb depends on the libraries that Shoal uses, and the archive holds them.
# Neither does for CUDA or MPI, without which Shoal still runs.
set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
file(GLOB binaries ${root}/bin/shoal ${root}/lib/libshoal.so ${root}/lib/shoal/libshoal_petab.so)
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/package-libraries ${CPACK_GENERATOR} ${root} ${binaries}
                OUTPUT_VARIABLE needed OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | clang, ${needed}")
