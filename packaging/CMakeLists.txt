# What `cmake --install` and the wheel hold. The program finds its parts beside itself, so they stay
# together in one folder, which may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(home kernvet/_native)
else()
  set(home ${CMAKE_INSTALL_LIBDIR}/kernvet)
endif()
install(TARGETS kernvet DESTINATION ${home})
install(TARGETS kernvet-worker kernvet-python kernvet-vgpu kernvet-assembler kernvet-cudart
  kernvet-blas ${driver_targets} DESTINATION ${home}/libexec)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION ${home} PATTERN __pycache__ EXCLUDE)
if(NOT TARGET library)
  return()
endif()

file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/kernvet/kernvet)
file(CREATE_LINK ${program} ${CMAKE_CURRENT_BINARY_DIR}/kernvet SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kernvet TYPE BIN)

install(TARGETS library EXPORT kernvet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/kernvet.h TYPE INCLUDE)
install(EXPORT kernvet NAMESPACE kernvet:: FILE kernvet-config.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kernvet)
write_basic_package_version_file(kernvet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kernvet-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kernvet)

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(kernvet.pc.in kernvet.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kernvet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_command(OUTPUT kernvet.1 DEPENDS kernvet man-page
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/man-page $<TARGET_FILE:kernvet> kernvet.1 VERBATIM)
add_custom_target(man-page ALL DEPENDS kernvet.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kernvet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES kernvet.bash DESTINATION ${data}/bash-completion/completions RENAME kernvet)
install(FILES kernvet.zsh DESTINATION ${data}/zsh/site-functions RENAME _kernvet)
install(FILES kernvet.fish DESTINATION ${data}/fish/vendor_completions.d)
