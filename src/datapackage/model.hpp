// A package as it has been understood: its resources, their schemas, and the faults of its descriptor.
#pragma once

#include <stipule/package.hpp>

#include "base/strings.hpp"
#include "datapackage/descriptor/field.hpp"
#include "datapackage/descriptor/json_text.hpp"
#include "datapackage/source/remote_store.hpp"
#include "text/tokenizer.hpp"

namespace stipule::datapackage {

struct ForeignKey {
  Names fields;
  std::string table;
  Names target_fields;
};

struct RowRule {
  std::string id;
  std::string expr;
  Severity severity = Severity::Error;
  std::string message;
  std::string hint;
};

struct Schema {
  std::vector<Field> fields;
  std::string fields_match = "exact";
  Names missing_values = {""};
  Names primary_key;
  std::vector<Names> unique_keys;
  std::vector<ForeignKey> foreign_keys;
  std::vector<RowRule> rules;
};

struct TableDialect {
  text::Dialect csv{.delimiter = ""};  // An empty delimiter is found from the header.
  bool has_header = true;
  bool is_header_declared = false;
  std::vector<std::int64_t> header_rows;  // Empty for the first that is not blank.
  std::string header_join = " ";
  std::set<std::int64_t> comment_rows;
  bool is_case_sensitive = false;
  std::string property;
  std::string item_type;
  Names item_keys;
  std::string table;
};

enum class Availability : std::uint8_t {
  Present,
  Absent,
  OutOfReach,  // Not fetched, unsafe, or in a form that is not read; see Resource::cause.
};

struct Overlay;

struct Resource {
  std::string name;
  std::optional<std::size_t> position;  // Among the descriptor's resources; empty for one that was found by listing.
  Json described;                       // With its schema and dialect written out.
  bool is_table = false;
  Availability availability = Availability::Present;
  std::string cause;
  bool is_optional = false;      // Of one that is absent.
  bool has_unread_part = false;  // Its schema or dialect could not be used.
  Names paths;                   // Empty for inline data.
  std::string folder;            // Set if the paths are the Parquet files found beneath it.
  std::string format;            // Of a table: `csv`, `json`, `jsonl`, `ndjson`, `parquet`, `duckdb` or `frame`.
  std::string compression;
  std::string encoding;
  TableDialect dialect;
  std::optional<Schema> schema;
  std::shared_ptr<const Frame::State> frame;  // In place of files.
  std::shared_ptr<const Overlay> overlay;     // What has been made of the rows in its CSV or JSON files.
  std::shared_ptr<const Resource> replaced;   // What the source has under its name, if it is something else.
  bool is_claimed = false;                    // Its files were found by name, and not where it says.
  bool retypes_overlay = false;               // Columns with no field are typed afresh, as a new reader would.
  bool keeps_written = false;                 // Its batches also have the bytes that they were read from.

  [[nodiscard]] bool is_readable_table() const { return is_table && availability == Availability::Present; }
  // Inline data and a frame count as one part.
  [[nodiscard]] std::size_t part_count() const { return std::max<std::size_t>(paths.size(), 1); }
};

struct Model {
  Model(const Location& location, PackageOptions chosen)
      : source(location.shown), url(location.url), options(std::move(chosen)), backend(options.engine) {}

  base::Path source;
  std::string url;  // Of a remote source, with the secrets that `source` leaves out.
  PackageOptions options;
  mutable Backend backend;
  std::shared_ptr<Store> store;
  base::Path folder;      // Where the store lies, if it is a folder.
  std::string only_file;  // Set if the source is one table's file.
  bool is_database = false;
  bool has_bare_schema = false;  // The descriptor was made around one.
  std::optional<Json> descriptor;
  base::Path descriptor_path;   // If it is a file on disk.
  std::string descriptor_name;  // If it is the store's own file.
  std::vector<Resource> resources;
  Names unloaded;                        // The resources that the option `tables` leaves out.
  std::set<std::string> declared_paths;  // The files and folders of every resource, loaded or not.
  std::vector<Issue> issues;
};

std::shared_ptr<Model> load(const base::Path& source, const PackageOptions& options);
// By its name exactly, or else but for letter case.
const Resource& table_named(const Model& model, const std::string& name);
// Whether it names, in the same way, a resource that the option `tables` leaves out.
bool is_unloaded(const Model& model, const std::string& name);
[[noreturn]] void fail_no_table(const std::string& name, const Names& tables);
// Formats `table.column` for a message.
std::string qualified_name(const std::string& table, const std::optional<std::string>& column);
// Returns the name in lower case, without `_`, `-` and spaces, so that `book_id` equals `bookId`.
std::string normalize_identifier(std::string_view name);
std::string source_stem(const Model& model);
// Refuses a URL.
base::Path on_disk(const base::Path& destination);
void refuse_own_file(const Model& model, const base::Path& path);

constexpr std::string_view kProfileOfVersion2 = "https://datapackage.org/profiles/2.0/datapackage.json";
constexpr std::string_view kEncodingHint =
    "save the file as UTF-8, or name its `encoding` in the descriptor or with `--encoding`";
constexpr std::string_view kFetchHint = "put a copy in the package, or if you trust the descriptor say `--fetch-urls`";
constexpr std::string_view kRulesKey = "stipule:rules";
constexpr std::string_view kNotChecked = "structural.not_checked";

// Adds issues that concern a whole table, or the whole package, or with `column` one field.
struct Notes {
  std::vector<Issue>& issues;
  std::optional<std::string> table;
  std::optional<std::string> column;

  void add(Severity severity, std::string_view code, const std::string& message, const std::string& hint = {},
           std::map<std::string, CallerValue> extra = {}) const;
  // A fault of the descriptor: one that changes what is checked, or one that does not.
  void fault(const std::string& message, const std::string& hint = {}) const;
  void flaw(const std::string& message, const std::string& hint = {}) const;
  void not_checked(const std::string& message, const std::string& hint = {}) const;
};

// In backquotes, printable, and not too long.
using base::shown;

}  // namespace stipule::datapackage
