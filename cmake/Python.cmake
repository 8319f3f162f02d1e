# The Python module. A wheel holds all of stipule under `stipule/`; a plain build leaves it in `python/` of the build folder.
option(STIPULE_PYTHON "Build the Python module" OFF)
if(NOT STIPULE_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# A module takes Python's own symbols from the process that loads it.
get_directory_property(link_options LINK_OPTIONS)
list(REMOVE_ITEM link_options LINKER:--no-undefined)
set_directory_properties(PROPERTIES LINK_OPTIONS "${link_options}")
find_package(nanobind CONFIG REQUIRED)

set(built "${PROJECT_BINARY_DIR}/python/stipule")
file(GLOB module_sources CONFIGURE_DEPENDS python/native/*.cpp)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${module_sources})
stipule_unity(_native)
target_link_libraries(_native PRIVATE stipule)
target_include_directories(_native SYSTEM PRIVATE $<TARGET_PROPERTY:Arrow::arrow_shared,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${built}" INSTALL_RPATH "$ORIGIN/lib;${dependencies}")
if(NOT SKBUILD)
  set_property(TARGET _native APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../lib")
endif()

# Code is linked, so that an edit needs no build. Data is copied, since a package may not link to files outside it.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python/stipule" python/stipule/*)
list(FILTER files EXCLUDE REGEX "__pycache__")
foreach(name ${files})
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY "${built}/${folder}")
  if(name MATCHES "\\.(csv|json)$")
    configure_file("python/stipule/${name}" "${built}/${name}" COPYONLY)
    list(APPEND sample_files "${built}/${name}")
  else()
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/stipule/${name}" "${built}/${name}" SYMBOLIC)
  endif()
endforeach()

set(sample "${built}/fixtures/sample")
# The copies lie in a hidden folder, or `validate` would name them as files that no resource declares.
set(copies "${sample}/_copies")
add_custom_command(OUTPUT "${copies}/sample.duckdb" DEPENDS stipule_cli ${sample_files} WORKING_DIRECTORY "${sample}"
  COMMAND stipule_cli package convert . "${copies}/parquet" --overwrite > /dev/null
  COMMAND "${CMAKE_COMMAND}" -E rm "${copies}/parquet/datapackage.json"
  COMMAND stipule_cli package convert . "${copies}/sample.duckdb" --overwrite > /dev/null)
add_custom_target(stipule_python ALL DEPENDS _native stipule_flight stipule_worker "${copies}/sample.duckdb")

if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION .)
  install(DIRECTORY "${copies}" DESTINATION fixtures/sample)
  install(FILES python/_stipule_command.py DESTINATION "${SKBUILD_PLATLIB_DIR}")
endif()
