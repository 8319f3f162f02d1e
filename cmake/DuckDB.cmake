# Defines duckdb::duckdb. The conda package has the library but no headers, and the headers of the Parquet reader are
# never installed, so they come from the makers' source package of the same version.
include(cmake/Download.cmake)
set(DUCKDB_VERSION 1.5.1)
set(DUCKDB_SDIST_SHA256 b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d)
set(DUCKDB_SOURCE "" CACHE PATH "A DuckDB ${DUCKDB_VERSION} source tree, in place of the download")

function(stipule_fetch_duckdb folder)
  file(LOCK "${STIPULE_DOWNLOADS}" DIRECTORY GUARD FUNCTION)
  if(EXISTS "${folder}/.complete")
    return()
  endif()
  stipule_download(duckdb ${DUCKDB_VERSION} ${DUCKDB_SDIST_SHA256} --no-binary)
  file(ARCHIVE_EXTRACT INPUT "${folder}.tar.gz" DESTINATION "${STIPULE_DOWNLOADS}" PATTERNS "*.hpp" "*.h" "*.tcc")
  file(TOUCH "${folder}/.complete")
endfunction()

if(NOT DUCKDB_SOURCE)
  stipule_fetch_duckdb("${STIPULE_DOWNLOADS}/duckdb-${DUCKDB_VERSION}")
  set(DUCKDB_SOURCE "${STIPULE_DOWNLOADS}/duckdb-${DUCKDB_VERSION}/external/duckdb")
endif()

find_library(DUCKDB_LIBRARY duckdb REQUIRED)
add_library(duckdb::duckdb SHARED IMPORTED)
set_target_properties(duckdb::duckdb PROPERTIES IMPORTED_LOCATION "${DUCKDB_LIBRARY}")
foreach(folder src/include extension/parquet/include third_party/parquet third_party/thrift third_party/utf8proc/include
        third_party/fastpforlib)
  target_include_directories(duckdb::duckdb INTERFACE "${DUCKDB_SOURCE}/${folder}")
endforeach()
target_compile_definitions(duckdb::duckdb INTERFACE STIPULE_DUCKDB_VERSION="v${DUCKDB_VERSION}")
