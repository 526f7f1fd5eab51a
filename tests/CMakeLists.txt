enable_language(CXX)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(simdjson REQUIRED IMPORTED_TARGET simdjson)

add_library(unit_support STATIC unit/support.c)
target_link_libraries(unit_support PUBLIC engine PkgConfig::cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()

target_sources(test_jsonl PRIVATE unit/json_peer.cpp)
set_target_properties(test_jsonl PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(test_jsonl PRIVATE PkgConfig::simdjson)

# Debian's own Python is the one that sees Debian's pytest and clients.
set(UPDRAFT_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that runs the end-to-end tests")
add_test(NAME end_to_end COMMAND ${UPDRAFT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider tests/e2e
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME browser COMMAND npm test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(end_to_end browser PROPERTIES
  ENVIRONMENT UPDRAFT_BINARY=$<TARGET_FILE:updraft> TIMEOUT 600)
