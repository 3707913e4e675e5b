# What `./dev package` makes with CPack. It puts the agent for the other architecture in `agents`.
install(DIRECTORY ${PROJECT_BINARY_DIR}/agents/ DESTINATION lib/muster USE_SOURCE_PERMISSIONS
        OPTIONAL)

set(CPACK_PACKAGE_NAME muster)
set(CPACK_PACKAGE_CONTACT "The Muster authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Train and serve models on GPUs across clouds")
set(CPACK_PACKAGE_DESCRIPTION
    "One job file runs on a laptop, SSH hosts, Kubernetes, Slurm and three clouds.")
set(CPACK_PACKAGE_FILE_NAME muster-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The first two are loaded only when they are needed, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libcurl4t64 | libcurl4, libssl3t64 | libssl3, ca-certificates, openssh-client")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS rclone)
include(CPack)
