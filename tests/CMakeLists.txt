# Debian's own Python is the one that sees Debian's pytest and clients.
set(UPDRAFT_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that runs the end-to-end tests")

function(add_end_to_end_test name)
  add_test(NAME ${name} COMMAND ${UPDRAFT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT UPDRAFT_BINARY=$<TARGET_FILE:updraft> TIMEOUT 600)
endfunction()

# Declared in every build, so that clang-tidy learns how to compile it.
add_library(handovers OBJECT EXCLUDE_FROM_ALL sanitizers/handovers.c)
target_link_libraries(handovers PRIVATE PkgConfig::libraries)

if(UPDRAFT_SANITIZE MATCHES thread)
  set(wrapped zmq_msg_send zmq_msg_recv g_async_queue_push g_async_queue_try_pop g_thread_pool_new
    g_thread_pool_push g_thread_pool_free mremap)
  list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
  target_link_libraries(updraft PRIVATE handovers)
  target_link_options(updraft PRIVATE ${wrapped})

  # Those that run several tasks as threads, or use the web server's pool. No unit test has threads.
  set(threaded density http live recovery redis topology)
  list(TRANSFORM threaded REPLACE ".+" "tests/e2e/test_\\0.py")
  add_end_to_end_test(threaded ${threaded})
  return()
endif()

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

add_end_to_end_test(end_to_end tests/e2e)
add_test(NAME browser COMMAND npm test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(browser PROPERTIES
  ENVIRONMENT UPDRAFT_BINARY=$<TARGET_FILE:updraft> TIMEOUT 600)
