// Reading a descriptor's parts. A fault in one is noted, and the rest is still read.
#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

constexpr std::size_t kLargestDescriptor = std::size_t{64} << 20U;

// The keys of one JSON object. A value of the wrong kind is a fault, and then counts as absent.
class Keys {
 public:
  Keys(const Json& object, const Notes& notes) : object_(object), notes_(notes) {}

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view key) const;
  // Empty if it is absent.
  [[nodiscard]] const Json& list(std::string_view key) const;
  // One text counts as a list of one.
  [[nodiscard]] std::optional<Names> texts(std::string_view key) const;

 private:
  [[nodiscard]] const Json* of_kind(std::string_view key, bool (*fits)(const Json&), std::string_view kind) const;

  const Json& object_;
  const Notes& notes_;
};

// references.cpp: reads JSON or YAML files, and writes out what `$ref` stands for. Its calls throw.
class References {
 public:
  // Thrown for a path that may not be read, and for one that is not fetched.
  struct Unsafe : Error {
    using Error::Error;
  };
  struct Remote : Error {
    using Error::Error;
  };

  // `text`, if there is any, stands for the descriptor's file.
  References(const Store& store, std::string descriptor, const std::string& text = {});

  [[nodiscard]] const Store& store() const { return store_; }
  const Json& file(const std::string& path);
  // For a value in the descriptor that is an object, or the path of one.
  Json written_out(const Json& value);

 private:
  Json expand(const Json& value, const std::string& in_file, std::size_t depth);
  Json follow(const std::string& reference, const std::string& in_file, std::size_t depth);

  const Store& store_;
  std::string descriptor_;
  std::map<std::string, Json> files_;
  Names following_;
  std::size_t bytes_written_ = 0;
};

// read_schema.cpp, read_field.cpp, read_rules.cpp and read_dialect.cpp.
Schema read_schema(const Json& json, const PackageOptions& options, bool is_version_2, const Notes& notes);
Field read_field(const Json& json, const Field& defaults, const CsvOptions& options, const Notes& notes);
std::optional<Names> read_missing_values(const Json& holder, const Notes& notes);
std::vector<RowRule> read_row_rules(const Json& list, const Notes& notes);
TableDialect read_dialect(const Json& json, const CsvOptions& options, const Notes& notes);
bool is_fields_match(const std::string& name);

// key_names.cpp: notes a key of the standard that is misspelt or misplaced as a check that could not run.
enum class DescriptorPart : std::uint8_t {
  Package,
  Resource,
  Dialect,
  Schema,
  Field,
  Constraints,
  ForeignKey,
  Reference,
  Rule
};
// False if it has noted this one.
bool check_key_name(const Json& object, const std::string& key, DescriptorPart part, const Notes& notes);
void check_key_names(const Json& object, DescriptorPart part, const Notes& notes);

// metadata.cpp: what changes no check of the data.
bool is_version_2(const Json& descriptor);
void check_package_metadata(const Json& descriptor, References& references, const Notes& notes);
void check_resource_metadata(const Json& resource, bool is_version_2, References& references, const Notes& notes);

// json_part.cpp.
CellKind kind_of(const Json& value);
// Whether a file starts as rows do, and not as a descriptor or a schema does.
bool holds_json_rows(const Store& store, const std::string& path, const std::string& format);

// given_frames.cpp: gives a resource a frame's rows in place of its own.
void take_frame(Resource& resource, const Frame& frame, const Model& model);
// narrow.cpp: carries out the option `narrowed`.
void narrow_schemas(Model& model);

// resources.cpp: what a resource is, and whether it is there.
Resource read_resource(const Json& json, const Model& model, References& references, const Notes& notes);
// The tables in a store, for one that has no descriptor.
std::vector<Resource> list_tables(const Model& model, const Notes& notes);
Resource table_at(const std::string& path, const Model& model, const Notes& notes);
// Whether its name, or for JSON its start, says that a file holds a table.
bool is_table_file(const Store& store, const std::string& path);

// parquet_folders.cpp: the files that hold the rows of a folder of Parquet. These throw Inconclusive if a table format
// manages the folder, or one above it.
Names parquet_beneath(const Model& model, const std::string& folder);
void refuse_managed_files(const Model& model, const Names& paths);
// Whether a store with these names at its top is itself such a folder, and not a set of tables.
bool is_one_parquet_table(const Model& model, const Names& names);

// undeclared_files.cpp: a warning for each data file, in a local folder or a zip, that belongs to no resource.
std::vector<Issue> undeclared_files(const Model& model, const base::Path& own_output = {});

}  // namespace stipule::datapackage
