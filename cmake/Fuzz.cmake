# The libFuzzer targets in tests/fuzz, which `./dev fuzz` builds with Clang.
option(STIPULE_FUZZ "Build the fuzz targets, under ASan and UBSan" OFF)
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*_fuzz.cpp)

if(STIPULE_TESTS)
  # Never built: it puts the targets in the compile database, for clang-tidy.
  add_library(stipule_fuzz_lint OBJECT EXCLUDE_FROM_ALL ${fuzz_targets})
  target_link_libraries(stipule_fuzz_lint PRIVATE stipule_datapackage)
endif()
if(NOT STIPULE_FUZZ)
  return()
endif()

# The parsers are built apart from their layers, so that nothing needs DuckDB.
add_library(fuzz_settings INTERFACE)
target_include_directories(fuzz_settings INTERFACE include src)
target_compile_definitions(fuzz_settings INTERFACE
  $<TARGET_PROPERTY:stipule_base,INTERFACE_COMPILE_DEFINITIONS> _GLIBCXX_ASSERTIONS)
target_compile_options(fuzz_settings INTERFACE -ffunction-sections -fdata-sections)
target_link_options(fuzz_settings INTERFACE LINKER:--gc-sections)
target_link_libraries(fuzz_settings INTERFACE
  fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto hwy::hwy Iconv::Iconv re2::re2 yaml-cpp::yaml-cpp
  ICU::i18n ICU::uc EXPAT::EXPAT ZLIB::ZLIB libzip::zip zstd::libzstd_shared)

# The parsers call only a few functions of these. The linker can drop the rest only if they are not instrumented.
add_library(fuzz_plain STATIC
  src/base/file_cache.cpp src/base/files.cpp src/base/hash.cpp src/base/json.cpp src/base/json_cursor.cpp
  src/datapackage/model.cpp
  src/datapackage/source/store.cpp src/formats/table_file.cpp src/io/archive/archives.cpp src/io/scratch_folder.cpp)
target_compile_options(fuzz_plain PRIVATE -O0)
target_link_libraries(fuzz_plain PUBLIC fuzz_settings)

file(GLOB fuzzed_sources CONFIGURE_DEPENDS src/text/*.cpp src/cel/*.cpp src/datapackage/*/read_*.cpp
  src/formats/csv/*.cpp src/formats/json/*.cpp src/formats/spreadsheet/*.cpp src/postgres/session/*.cpp)
list(FILTER fuzzed_sources EXCLUDE REGEX "/spreadsheet/(sheet_reader|.*_writer.*)\\.cpp$")
add_library(fuzz_parsers STATIC ${fuzzed_sources}
  src/base/clock.cpp src/base/error.cpp src/base/strings.cpp src/io/spill_buffer.cpp src/io/urls.cpp
  src/formats/number_stats.cpp src/formats/options.cpp src/formats/records.cpp
  src/postgres/lexer.cpp src/postgres/types.cpp src/postgres/values/calendar.cpp src/postgres/values/time_zone.cpp
  src/datapackage/descriptor/json_text.cpp src/datapackage/descriptor/property_names.cpp
  src/datapackage/descriptor/property_reader.cpp src/datapackage/descriptor/ref_resolver.cpp
  src/datapackage/validate/backtracking_pattern.cpp src/datapackage/validate/compare_cells.cpp
  src/datapackage/validate/json_schema.cpp src/datapackage/validate/string_formats.cpp)
target_compile_options(fuzz_parsers PUBLIC
  -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
target_link_options(fuzz_parsers PUBLIC -fsanitize=address,undefined,fuzzer)
target_link_libraries(fuzz_parsers PUBLIC fuzz_plain)
file(GLOB postgres_values CONFIGURE_DEPENDS src/postgres/types.cpp src/postgres/values/*.cpp)
target_sources(fuzz_parsers PRIVATE ${postgres_values})
file(GLOB postgres_translator CONFIGURE_DEPENDS
  src/postgres/sql/*.cpp src/postgres/translate/*.cpp src/postgres/catalog/*.cpp)
target_sources(fuzz_parsers PRIVATE ${postgres_translator} src/postgres/lexer.cpp)
target_sources(fuzz_parsers PRIVATE src/plugins/codecs.cpp src/plugins/regex.cpp src/io/uri.cpp
  src/formats/hive_partitions.cpp
  src/storage/avro/avro_file.cpp src/storage/avro/avro_schema.cpp src/storage/deletion_vector.cpp
  src/storage/delta/delta_schema.cpp src/storage/delta/log_state.cpp src/storage/iceberg/primitive_values.cpp
  src/storage/iceberg/schema_fields.cpp src/storage/iceberg/table_metadata.cpp src/storage/iceberg/transform.cpp)
target_link_libraries(fuzz_parsers PUBLIC ${codec_libraries})
target_include_directories(fuzz_parsers PRIVATE "${PROJECT_BINARY_DIR}/layers/postgres")

foreach(source ${fuzz_targets})
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE fuzz_parsers)
endforeach()
