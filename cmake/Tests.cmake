# The native tests, as one program, and the benchmarks' timer.
if(NOT STIPULE_TESTS)
  return()
endif()

find_package(GTest CONFIG REQUIRED)
# GoogleTest's folder may hold another DuckDB, so it must stay off the tests' library path.
foreach(part GTest::gtest GTest::gtest_main)
  get_target_property(library ${part} IMPORTED_LOCATION_RELEASE)
  file(COPY "${library}" DESTINATION "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  cmake_path(GET library FILENAME name)
  set_target_properties(${part} PROPERTIES IMPORTED_LOCATION_RELEASE "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}")
endforeach()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "_fuzz\\.cpp$")
add_executable(stipule_tests ${test_sources})
stipule_unity(stipule_tests)
add_dependencies(stipule_tests stipule_plugins stipule_worker)
target_include_directories(stipule_tests PRIVATE tests)
target_link_libraries(stipule_tests PRIVATE stipule_server stipule_datapackage duckdb::duckdb hwy::hwy GTest::gtest_main)
target_compile_definitions(stipule_tests PRIVATE STIPULE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(stipule_tests PRIVATE -O0)
target_precompile_headers(stipule_tests PRIVATE src/base/precompiled.hpp <gtest/gtest.h>)

add_executable(stipule_timer bench/timer.cpp)
target_link_libraries(stipule_timer PRIVATE stipule duckdb::duckdb nlohmann_json::nlohmann_json)
