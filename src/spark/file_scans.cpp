#include "spark/file_scans.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "cel/kernels.hpp"
#include "text/parse_value.hpp"

namespace stipule::spark {
namespace {

// Up to this many partitions each have a scan of their own, which a filter can rule out. Each scan adds planning time.
constexpr std::size_t kMostScans = 32;

Scan scan_of(const std::string& format, const StringList& urls) {
  Scan scan{.name = new_table_name(),
            .format = format,
            // The last keeps Spark from taking columns from the folders' names, which it decodes in its own way.
            .options = {{"ignoreMissingFiles", "false"},
                        {"ignoreCorruptFiles", "false"},
                        {"datetimeRebaseMode", "CORRECTED"},
                        {"int96RebaseMode", "CORRECTED"},
                        {"recursiveFileLookup", "true"}}};
  // Without a unique option, Spark would answer from a cached frame of the same paths, whose files may since have
  // changed.
  scan.options["stipule.scan"] = scan.name;
  for (const std::string& url : urls) {
    std::string& pattern = scan.paths.emplace_back();
    for (const char c : url) pattern.append(base::contains(std::string_view(R"(\*?[]{})"), c) ? "\\" : "") += c;
  }
  return scan;
}

// How one file gives the columns.
struct FileProjection {
  StringList fields;     // For the scan's schema, as the file spells them.
  StringList columns;    // For each output column: SQL over the scan, or empty for a constant.
  StringList constants;  // The constants, in the order of their columns.

  auto operator<=>(const FileProjection&) const = default;
};

// Spark reads a struct's fields by name, but casts them by position. So a file is asked for exactly the wanted ones.
cel::ColumnType with_fields_of(cel::ColumnType stored, const cel::ColumnType& wanted) {
  if (stored.kind != wanted.kind) return stored;
  cel::Schema children = wanted.children;
  for (cel::Field& child : children) {
    const cel::Field* own = cel::find_column(stored.children, child.name);
    if (own != nullptr) child = {own->name, with_fields_of(own->type, child.type)};
  }
  stored.children = children;
  return stored;
}

FileProjection projection_of(const SparkFile& file, const cel::Schema& columns) {
  FileProjection projection;
  for (const auto& [name, type] : columns) {
    const cel::Field* stored = cel::find_column(file.footer.columns, name);
    if (stored == nullptr || file.constants.contains(name) || base::contains(file.footer.untyped, stored->name)) {
      const auto constant = file.constants.find(name);
      projection.columns.emplace_back();
      projection.constants.push_back(
          stored_literal(type, constant == file.constants.end() ? std::nullopt : constant->second));
      continue;
    }
    if (base::lower(name) == "_metadata")
      throw UnsupportedOnSpark("Spark keeps the column name `_metadata` for itself");
    const std::string in_file = stored_type(with_fields_of(cel::with_declared_labels(stored->type, &type), type));
    const std::string wanted = stored_type(type);
    const auto own_name = file.footer.stored_names.find(stored->name);
    const std::string column = quote_name(own_name != file.footer.stored_names.end() ? own_name->second : stored->name);
    projection.fields.push_back(fmt::format("{} {}", column, in_file));
    projection.columns.push_back(in_file == wanted ? column : cast(column, wanted));
  }
  return projection;
}

class ScanSqlBuilder {
 public:
  ScanSqlBuilder(Job& job, const cel::Schema& columns, bool with_path)
      : job_(job), columns_(columns), with_path_(with_path) {}

  std::string write(const std::vector<SparkFile>& files) {
    std::map<FileProjection, StringList> groups;
    for (const SparkFile& file : files) groups[projection_of(file, columns_)].push_back(file.url);
    StringList selects;
    if (groups.size() <= kMostScans) {
      for (const auto& [projection, urls] : groups)
        selects.push_back(select(projection, projection.constants, scan(projection, urls, with_path_) + " AS f"));
    } else {
      std::map<FileProjection, std::map<std::string, StringList>> by_schema;
      for (const auto& [projection, urls] : groups) {
        for (const std::string& url : urls)
          by_schema[{projection.fields, projection.columns}][url] = projection.constants;
      }
      for (const auto& [projection, constants] : by_schema) selects.push_back(select_joined(projection, constants));
    }
    if (selects.empty()) {
      const FileProjection nulls = projection_of({}, columns_);
      selects.push_back(select(nulls, nulls.constants, fmt::format("(SELECT '' AS {} LIMIT 0) AS f", kPathColumn)));
    }
    return fmt::format("({})", fmt::join(selects, " UNION ALL "));
  }

 private:
  std::string scan(const FileProjection& projection, const StringList& urls, bool with_path) {
    Scan& scan = job_.scans.emplace_back(scan_of("parquet", urls));
    scan.schema = projection.fields.empty() ? "_stipule_none INT" : fmt::to_string(fmt::join(projection.fields, ", "));
    for (std::size_t i = 0; i < projection.columns.size(); ++i) {
      if (!projection.columns[i].empty()) scan.columns.push_back(fmt::format("{} AS c{}", projection.columns[i], i));
    }
    if (with_path || scan.columns.empty())
      scan.columns.push_back(fmt::format("_metadata.file_path AS {}", kPathColumn));
    return scan.name;
  }

  [[nodiscard]] std::string select(const FileProjection& projection, const StringList& constants,
                                   const std::string& from) const {
    StringList values;
    auto constant = constants.begin();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      values.push_back(fmt::format("{} AS {}", projection.columns[i].empty() ? *constant++ : fmt::format("f.c{}", i),
                                   quote_name(columns_[i].name)));
    }
    if (with_path_) values.push_back(fmt::format("f.{}", kPathColumn));
    return fmt::format("SELECT {} FROM {}", values.empty() ? "1" : fmt::to_string(fmt::join(values, ", ")), from);
  }

  // One scan, whose rows find their constants by their file.
  std::string select_joined(const FileProjection& projection, const std::map<std::string, StringList>& constants) {
    StringList urls;
    StringList rows;
    for (const auto& [url, values] : constants) {
      urls.push_back(url);
      rows.push_back(fmt::format("({}, {})", text_literal(reported_path(url)), fmt::join(values, ", ")));
    }
    StringList values;
    for (std::size_t i = 0; i < constants.begin()->second.size(); ++i)
      values.push_back(fmt::format("if(p.col1 IS NULL, raise_error('an unknown file was read'), p.col{})", i + 2));
    if (values.empty()) return select(projection, {}, scan(projection, urls, with_path_) + " AS f");
    return select(projection, values,
                  fmt::format("{} AS f LEFT JOIN (VALUES {}) AS p ON f.{} = p.col1", scan(projection, urls, true),
                              fmt::join(rows, ", "), kPathColumn));
  }

  Job& job_;
  const cel::Schema& columns_;
  bool with_path_;
};

}  // namespace

std::string url_of(const base::FileLocation& location) {
  if (location.host) throw UnsupportedOnSpark("its rows come from the host program, and not from files");
  const std::string name = location.path.substr(location.path.rfind('/') + 1);
  if (name.starts_with('_') || name.starts_with('.'))
    throw UnsupportedOnSpark("Spark passes over a file whose name starts with `_` or `.`");
  if (!base::is_utf8(location.path)) throw UnsupportedOnSpark("a file's path is not UTF-8");
  return location.path.starts_with("s3://") ? "s3a" + location.path.substr(2) : "file:" + location.path;
}

// Spark reports a path as java.net.URI spells it.
std::string reported_path(const std::string& url) {
  std::string path;
  for (std::string_view rest = url; !rest.empty();) {
    const std::string_view next = base::first_characters(rest, 1);
    const bool is_kept =
        next.size() == 1 ? base::is_word_char(next[0]) || base::contains(std::string_view("-!.~'()*:@&=+$,;/"), next[0])
                         : next > "\u009f" && !cel::kernels::trim(next).empty();
    for (const char byte : next) path += is_kept ? std::string(1, byte) : "%" + base::upper(base::hex({&byte, 1}));
    rest.remove_prefix(next.size());
  }
  return path;
}

std::string new_table_name() { return "_stipule_" + base::hex(base::random_bytes(8)); }

std::string read_files(Job& job, const cel::Schema& columns, const std::vector<SparkFile>& files, bool with_path) {
  return ScanSqlBuilder(job, columns, with_path).write(files);
}

Job hash_files(const StringList& urls) {
  Scan scan = scan_of("binaryFile", urls);
  scan.columns = {"_metadata.file_path", "sha2(content, 256)"};
  return {.scans = {scan}, .sql = "SELECT * FROM " + scan.name};
}

void check_settings(const Cluster& cluster) {
  for (const char* name : {"spark.sql.parser.quotedRegexColumnNames", "spark.sql.parquet.int96TimestampConversion"}) {
    if (base::lower(base::trim(cluster.setting(name))) != "false")
      fail(ErrorCode::Refused, "Spark cannot enforce rules while `{}` is on", name);
  }
}

TextRows collect(const Cluster& cluster, Job job, const StringList& values, const std::string& from) {
  StringList texts;
  for (const std::string& value : values)
    texts.push_back(fmt::format("{} AS v{}", cast(value, "STRING"), texts.size()));
  job.sql = fmt::format("SELECT {} FROM {}", fmt::join(texts, ", "), from);
  return cluster.collect(job);
}

std::int64_t count_of(const std::optional<std::string>& text) {
  const auto count = text::parse_int(text.value_or(""));
  if (!count) fail(ErrorCode::Execution, "Spark gave `{}` for a count", base::excerpt(text.value_or("null")));
  return *count;
}

}  // namespace stipule::spark
