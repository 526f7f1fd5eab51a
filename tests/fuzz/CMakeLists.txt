# Without UPDRAFT_FUZZ nothing here is built, but clang-tidy still learns how to compile it.
add_library(fuzz_support STATIC fence_stand_in.c geos_leak.c stand_ins.c support.c
            ${PROJECT_SOURCE_DIR}/cli/catalogue.c)
target_link_libraries(fuzz_support PUBLIC engine)
target_link_options(fuzz_support INTERFACE LINKER:--wrap=GEOSMakeValidWithParams_r
                    LINKER:--undefined=__wrap_GEOSMakeValidWithParams_r)

add_executable(write_snapshots write_snapshots.c)
target_link_libraries(write_snapshots PRIVATE fuzz_support)

file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  # The stand-in for g_intern_string() is wanted even where nothing else in support.c is.
  target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--undefined=g_intern_string)
endforeach()
