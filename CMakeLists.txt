cmake_minimum_required(VERSION 3.20)
project(updraft VERSION 0.1.0 DESCRIPTION "streaming geospatial event engine" LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(UPDRAFT_WERROR "Treat warnings as errors" OFF)
option(UPDRAFT_TESTS "Build the tests" OFF)
option(UPDRAFT_BENCH "Build the benchmarks' helpers" OFF)
option(UPDRAFT_FUZZ "Build the libFuzzer targets, which needs Clang" OFF)
set(UPDRAFT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

add_compile_options(-g1 -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wno-missing-field-initializers
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes> $<$<BOOL:${UPDRAFT_WERROR}>:-Werror>
  -fstack-protector-strong
  -fsigned-char # As on x86-64, so that arm64 runs the code that the tests ran.
  -ffp-contract=off) # A seed gives the same flights on every processor.
add_compile_definitions(_GNU_SOURCE UPDRAFT_VERSION="${PROJECT_VERSION}")
if(UPDRAFT_SANITIZE)
  add_compile_options(-fsanitize=${UPDRAFT_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${UPDRAFT_SANITIZE})
  add_compile_definitions(UPDRAFT_SANITIZED)
  # As shared libraries, GCC's two runtimes get in each other's way and UBSan ignores log_path.
  add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()
if(UPDRAFT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  glib-2.0 hiredis libcjson libcrypto libssl libpng libwebsockets libxxhash
  libcurl libmosquitto libxml-2.0 libzstd zlib geos libprotobuf-c libtiff-4 libjpeg)

set(engine_folders core io geo replica formats filter store topology spouts bolts extensions cluster questions layers sim web)
list(TRANSFORM engine_folders APPEND "/*.c" OUTPUT_VARIABLE engine_patterns)
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS ${engine_patterns})
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC ${PROJECT_SOURCE_DIR})
# Not libzmq.pc: CMake 3.25 orders its flags anew in a second run, which recompiles everything.
target_link_libraries(engine PUBLIC PkgConfig::libraries Threads::Threads ev zmq m ${CMAKE_DL_LIBS})

# Only in these builds, because clang-tidy cannot read GCC's.
if(UPDRAFT_SANITIZE)
  target_precompile_headers(engine PRIVATE <glib.h>)
endif()

# Each grammar is NAME.y with its scanner NAME.l.
find_package(BISON 3.6 REQUIRED)
find_package(FLEX 2.6 REQUIRED)
file(GLOB grammars CONFIGURE_DEPENDS filter/*.y)
foreach(grammar ${grammars})
  get_filename_component(name ${grammar} NAME_WE)
  bison_target(${name}_parser ${grammar} ${PROJECT_BINARY_DIR}/${name}_parser.c)
  flex_target(${name}_scanner filter/${name}.l ${PROJECT_BINARY_DIR}/${name}_scanner.c)
  add_flex_bison_dependency(${name}_scanner ${name}_parser)
  set(generated ${BISON_${name}_parser_OUTPUT_SOURCE} ${FLEX_${name}_scanner_OUTPUTS})
  target_sources(engine PRIVATE ${generated})
  set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -Wno-unused)
endforeach()

find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(OUTPUT osm_pbf.pb-c.c osm_pbf.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/formats --c_out=. osm_pbf.proto
  DEPENDS formats/osm_pbf.proto)
target_sources(engine PRIVATE osm_pbf.pb-c.c osm_pbf.pb-c.h)
set_source_files_properties(formats/osm_pbf_reader.c PROPERTIES
  COMPILE_OPTIONS "-isystem${PROJECT_BINARY_DIR}")

# The dashboard is built by esbuild and embedded by web/assets.c.
set(UPDRAFT_DASHBOARD ${PROJECT_BINARY_DIR}/dashboard)
set(dashboard_files index.html app.js app.css basemap.json icon.svg)
list(TRANSFORM dashboard_files PREPEND ${UPDRAFT_DASHBOARD}/ OUTPUT_VARIABLE dashboard_outputs)
file(GLOB_RECURSE dashboard_sources CONFIGURE_DEPENDS web/dashboard/*)
set(node_modules ${PROJECT_SOURCE_DIR}/node_modules/.package-lock.json)
add_custom_command(OUTPUT ${UPDRAFT_DASHBOARD}/built
  COMMAND test ${node_modules} -nt package-lock.json || npm ci --no-audit --no-fund
  COMMAND node web/dashboard/build.mjs ${UPDRAFT_DASHBOARD}
  COMMAND gzip --best --force --keep --no-name ${dashboard_outputs}
  COMMAND ${CMAKE_COMMAND} -E touch ${UPDRAFT_DASHBOARD}/built
  DEPENDS ${dashboard_sources} package-lock.json
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Building the dashboard")
target_sources(engine PRIVATE ${UPDRAFT_DASHBOARD}/built)
set_source_files_properties(web/assets.c PROPERTIES OBJECT_DEPENDS ${UPDRAFT_DASHBOARD}/built
  COMPILE_DEFINITIONS DASHBOARD_FOLDER="${UPDRAFT_DASHBOARD}")

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(updraft ${cli_sources})
target_link_libraries(updraft PRIVATE engine)
target_compile_definitions(updraft PRIVATE UPDRAFT_DESCRIPTION="${PROJECT_DESCRIPTION}")

# The client of sync, with as much of the engine as it needs. It exports only its own calls.
set_target_properties(engine PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(engine PRIVATE -fno-semantic-interposition)
add_library(updraft_sync SHARED web/sync/client.c)
target_link_libraries(updraft_sync PRIVATE engine)
target_link_options(updraft_sync PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(updraft_sync PROPERTIES SOVERSION 0)

if(NOT UPDRAFT_SANITIZE)
  add_subdirectory(packaging)
endif()
if(UPDRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(UPDRAFT_FUZZ)
  add_subdirectory(tests/fuzz)
elseif(UPDRAFT_TESTS)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
endif()
if(UPDRAFT_BENCH)
  add_subdirectory(bench)
endif()
