cmake_minimum_required(VERSION 3.22)
project(Muster VERSION 0.1.0 LANGUAGES CXX)

option(MUSTER_WERROR "Treat warnings as errors" OFF)
option(MUSTER_SANITIZE "Build with ASan and UBSan" OFF)
option(MUSTER_FUZZ "Build for libFuzzer, with Clang" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

foreach(folder base archive protocol health metrics net clouds storage performance spot spec foreign
               catalog planner review gateway agent targets store api resources controller server cli
               simulation fuzz)
  add_subdirectory(src/${folder})
endforeach()

install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/muster USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY schema DESTINATION ${CMAKE_INSTALL_DATADIR}/muster)
install(FILES packaging/muster-server.service DESTINATION ${CMAKE_INSTALL_DATADIR}/muster)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/muster)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/muster)
include(cmake/Package.cmake)
