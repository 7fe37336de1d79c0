# What `cmake --install` and the .deb hold beside the two programs.

install(DIRECTORY proto/orrery DESTINATION ${CMAKE_INSTALL_DATADIR}/orrery/proto)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/orrery PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The CLI embeds the font, whose licence asks for its notice to travel with it.
install(FILES /usr/share/doc/fonts-dejavu-core/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME DejaVu-copyright
        OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Orrery project")
set(CPACK_PACKAGE_DESCRIPTION "A gRPC server that hosts physics simulations, and its command line.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
