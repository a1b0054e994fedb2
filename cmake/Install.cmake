# What `cmake --install` installs, and the Debian package of the same files.
include(GNUInstallDirs)

if(APPLE)
  set_target_properties(switchboard PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS switchboard)
# The manual page is made by running the binary, so only when it is needed.
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_SOURCE_DIR}/packaging/write-man\"
              \"$<TARGET_FILE:switchboard>\" \"${CMAKE_BINARY_DIR}/switchboard.1\")")
install(FILES ${CMAKE_BINARY_DIR}/switchboard.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME switchboard)
if(on_linux)
  install(FILES packaging/switchboard.service DESTINATION lib/systemd/system)
  install(FILES packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME switchboard.conf)
endif()
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Switchboard maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MCP tool router")
set(CPACK_PACKAGE_DESCRIPTION
    "Stands between an MCP host and its servers, finds the few tools\nthat fit a request, and calls them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nodejs, npm")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_SOURCE_DIR}/packaging/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
