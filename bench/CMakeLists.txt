enable_language(CXX)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(simdjson REQUIRED IMPORTED_TARGET simdjson)

# These do not link the engine: a client that shared its code could share its mistakes.
add_library(bench_support STATIC clients/frame.c clients/helper.c clients/websocket.c
    feeds/checksum.c)
target_include_directories(bench_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_support PUBLIC PkgConfig::hiredis m)

foreach(source clients/first_frame.c clients/outage.c clients/probes.c clients/viewers.c
    feeds/shapes.c feeds/tracks.c peers/hiredis_loop.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bench_support)
endforeach()

# These time the engine itself, in process. Their answers are checked against their peers'.
foreach(name history_query join_features)
  add_executable(${name} clients/${name}.c)
  target_link_libraries(${name} PRIVATE bench_support engine)
endforeach()

add_executable(feed feeds/aircraft.c feeds/main.c feeds/roads.c feeds/ships.c feeds/vehicles.c)
target_link_libraries(feed PRIVATE bench_support)

# simdjson picks its on-demand code when it is compiled, and is at its best only with this flag.
add_executable(simdjson_loop peers/simdjson_loop.cpp)
set_target_properties(simdjson_loop PROPERTIES CXX_STANDARD 17)
target_compile_options(simdjson_loop PRIVATE -march=native)
target_link_libraries(simdjson_loop PRIVATE PkgConfig::simdjson Threads::Threads)
