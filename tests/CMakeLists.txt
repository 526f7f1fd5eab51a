# Debian's own Python is the one that sees Debian's pytest and clients.
set(UPDRAFT_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that runs the end-to-end tests")

# A test for each file, so that they can run side by side.
function(add_end_to_end_tests)
  foreach(file ${ARGN})
    string(REGEX REPLACE "test_(.*)\\.py" "end_to_end_\\1" name ${file})
    add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMAND ${UPDRAFT_PYTHON} -B -m pytest -q -rs -p no:cacheprovider tests/e2e/${file})
    set_tests_properties(${name} PROPERTIES
      ENVIRONMENT "UPDRAFT_BINARY=$<TARGET_FILE:updraft>;PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
      TIMEOUT 600)
  endforeach()
endfunction()

# Declared in every build, so that clang-tidy learns how to compile them.
add_library(handovers OBJECT EXCLUDE_FROM_ALL sanitizers/handovers.c)
target_link_libraries(handovers PRIVATE PkgConfig::libraries)
add_library(plugins OBJECT EXCLUDE_FROM_ALL e2e/programs/plugin.c ../examples/plugin/climb.c
  ../examples/sync/watch.c)
target_include_directories(plugins PRIVATE ../include)

if(UPDRAFT_SANITIZE MATCHES thread)
  set(wrapped zmq_msg_send zmq_msg_recv g_async_queue_push g_async_queue_pop g_async_queue_try_pop
    g_thread_pool_new g_thread_pool_push g_thread_pool_free g_mutex_lock g_mutex_trylock
    g_mutex_unlock g_cond_wait g_cond_wait_until g_once_init_enter g_once_init_leave
    g_atomic_rc_box_release_full g_get_tmp_dir g_intern_string g_strerror mremap)
  list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
  target_link_libraries(updraft PRIVATE handovers)
  target_link_options(updraft PRIVATE ${wrapped})

  # Those that run several tasks as threads, or use the web server's pool. No unit test has threads.
  add_end_to_end_tests(test_recovery.py test_checkpoints.py
    test_queue_recovery.py test_dead_letters.py test_post.py
    test_live.py test_density.py test_http.py test_redis.py
    test_topology.py test_events.py test_event_delivery.py test_history_live.py test_history_http.py
    test_reduce.py test_targets_layer.py test_served_layers.py test_features_api.py test_maps.py
    test_map_requests.py test_nodes_faults.py)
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

file(GLOB end_to_end_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/e2e e2e/test_*.py)
add_end_to_end_tests(${end_to_end_files})
add_test(NAME browser COMMAND npm test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(browser PROPERTIES PROCESSORS 2 COST 1000
  ENVIRONMENT UPDRAFT_BINARY=$<TARGET_FILE:updraft> TIMEOUT 600)
