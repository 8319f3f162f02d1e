#include "spark/file_scans.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "cel/kernels.hpp"
#include "text/cells.hpp"

namespace stipule::spark {
namespace {

// Up to here each partition has a scan of its own, which a filter can rule out. Planning takes longer for each.
constexpr std::size_t kMostScans = 32;

Scan scan_of(const std::string& format, const Names& urls) {
  Scan scan{.name = new_table_name(),
            .format = format,
            // The last keeps Spark from taking columns from the folders' names, which it decodes in its own way.
            .options = {{"ignoreMissingFiles", "false"},
                        {"ignoreCorruptFiles", "false"},
                        {"datetimeRebaseMode", "CORRECTED"},
                        {"int96RebaseMode", "CORRECTED"},
                        {"recursiveFileLookup", "true"}}};
  // Or Spark would answer from a cached frame of the same paths, whose files may since have changed.
  scan.options["stipule.scan"] = scan.name;
  for (const std::string& url : urls) {
    std::string& pattern = scan.paths.emplace_back();
    for (const char c : url) pattern.append(base::contains(std::string_view(R"(\*?[]{})"), c) ? "\\" : "") += c;
  }
  return scan;
}

// How one file gives the columns.
struct Reading {
  Names fields;     // For the scan's schema, as the file spells them.
  Names columns;    // For each that is wanted: SQL over the scan, or nothing for a constant.
  Names constants;  // In their order.

  auto operator<=>(const Reading&) const = default;
};

Reading reading_of(const File& file, const cel::Schema& columns) {
  Reading reading;
  for (const auto& [name, type] : columns) {
    const cel::Field* stored = cel::find_column(file.footer.columns, name);
    if (stored == nullptr || base::contains(file.footer.untyped, stored->name)) {
      const auto constant = file.constants.find(name);
      reading.columns.emplace_back();
      reading.constants.push_back(
          stored_literal(type, constant == file.constants.end() ? std::nullopt : constant->second));
      continue;
    }
    if (base::lower(name) == "_metadata") throw Beyond("Spark keeps the column name `_metadata` for itself");
    const std::string own = stored_type(stored->type);
    const std::string wanted = stored_type(type);
    reading.fields.push_back(quote_name(stored->name) + " " + own);
    reading.columns.push_back(own == wanted ? quote_name(stored->name) : cast(quote_name(stored->name), wanted));
  }
  return reading;
}

class TableWriter {
 public:
  TableWriter(Job& job, const cel::Schema& columns, bool with_path)
      : job_(job), columns_(columns), with_path_(with_path) {}

  std::string write(const std::vector<File>& files) {
    std::map<Reading, Names> groups;
    for (const File& file : files) groups[reading_of(file, columns_)].push_back(file.url);
    Names selects;
    if (groups.size() <= kMostScans) {
      for (const auto& [reading, urls] : groups)
        selects.push_back(select(reading, reading.constants, scan(reading, urls, with_path_) + " AS f"));
    } else {
      std::map<Reading, std::map<std::string, Names>> alike;
      for (const auto& [reading, urls] : groups) {
        for (const std::string& url : urls) alike[{reading.fields, reading.columns}][url] = reading.constants;
      }
      for (const auto& [reading, constants] : alike) selects.push_back(joined(reading, constants));
    }
    if (selects.empty()) {
      const Reading nulls = reading_of({}, columns_);
      selects.push_back(select(nulls, nulls.constants, fmt::format("(SELECT '' AS {} LIMIT 0) AS f", kPathColumn)));
    }
    return fmt::format("({})", fmt::join(selects, " UNION ALL "));
  }

 private:
  std::string scan(const Reading& reading, const Names& urls, bool with_path) {
    Scan& scan = job_.scans.emplace_back(scan_of("parquet", urls));
    scan.schema = reading.fields.empty() ? "_stipule_none INT" : fmt::to_string(fmt::join(reading.fields, ", "));
    for (std::size_t i = 0; i < reading.columns.size(); ++i) {
      if (!reading.columns[i].empty()) scan.columns.push_back(fmt::format("{} AS c{}", reading.columns[i], i));
    }
    if (with_path || scan.columns.empty())
      scan.columns.push_back(fmt::format("_metadata.file_path AS {}", kPathColumn));
    return scan.name;
  }

  [[nodiscard]] std::string select(const Reading& reading, const Names& constants, const std::string& from) const {
    Names values;
    auto constant = constants.begin();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      values.push_back(fmt::format("{} AS {}", reading.columns[i].empty() ? *constant++ : fmt::format("f.c{}", i),
                                   quote_name(columns_[i].name)));
    }
    if (with_path_) values.push_back(fmt::format("f.{}", kPathColumn));
    return fmt::format("SELECT {} FROM {}", values.empty() ? "1" : fmt::to_string(fmt::join(values, ", ")), from);
  }

  // One scan, whose rows find their constants by their file.
  std::string joined(const Reading& reading, const std::map<std::string, Names>& constants) {
    Names urls;
    Names rows;
    for (const auto& [url, values] : constants) {
      urls.push_back(url);
      rows.push_back(fmt::format("({}, {})", text_literal(reported_path(url)), fmt::join(values, ", ")));
    }
    Names values;
    for (std::size_t i = 0; i < constants.begin()->second.size(); ++i)
      values.push_back(fmt::format("if(p.col1 IS NULL, raise_error('an unknown file was read'), p.col{})", i + 2));
    if (values.empty()) return select(reading, {}, scan(reading, urls, with_path_) + " AS f");
    return select(reading, values,
                  fmt::format("{} AS f LEFT JOIN (VALUES {}) AS p ON f.{} = p.col1", scan(reading, urls, true),
                              fmt::join(rows, ", "), kPathColumn));
  }

  Job& job_;
  const cel::Schema& columns_;
  bool with_path_;
};

}  // namespace

std::string url_of(const base::Place& place) {
  if (place.host) throw Beyond("its rows come from the host program, and not from files");
  const std::string name = place.path.substr(place.path.rfind('/') + 1);
  if (name.starts_with('_') || name.starts_with('.'))
    throw Beyond("Spark passes over a file whose name starts with `_` or `.`");
  if (!base::is_utf8(place.path)) throw Beyond("a file's path is not UTF-8");
  return place.path.starts_with("s3://") ? "s3a" + place.path.substr(2) : "file:" + place.path;
}

// As java.net.URI spells it.
std::string reported_path(const std::string& url) {
  std::string path;
  for (std::string_view rest = url; !rest.empty();) {
    const std::string_view next = base::first_characters(rest, 1);
    const bool is_kept = next.size() == 1
                             ? base::is_word(next[0]) || base::contains(std::string_view("-!.~'()*:@&=+$,;/"), next[0])
                             : next > "\u009f" && !cel::kernels::trim(next).empty();
    for (const char byte : next) path += is_kept ? std::string(1, byte) : "%" + base::upper(base::hex({&byte, 1}));
    rest.remove_prefix(next.size());
  }
  return path;
}

std::string new_table_name() { return "_stipule_" + base::hex(base::random_bytes(8)); }

std::string read_files(Job& job, const cel::Schema& columns, const std::vector<File>& files, bool with_path) {
  return TableWriter(job, columns, with_path).write(files);
}

Job hash_files(const Names& urls) {
  Scan scan = scan_of("binaryFile", urls);
  scan.columns = {"_metadata.file_path", "sha2(content, 256)"};
  return {.scans = {scan}, .sql = "SELECT * FROM " + scan.name};
}

void check_settings(const Cluster& cluster) {
  for (const char* name : {"spark.sql.parser.quotedRegexColumnNames", "spark.sql.parquet.int96TimestampConversion"}) {
    if (base::lower(base::trim(cluster.setting(name))) != "false")
      fail(ErrorKind::Refused, "Spark cannot enforce rules while `{}` is on", name);
  }
}

TextRows collect(const Cluster& cluster, Job job, const Names& values, const std::string& from) {
  Names texts;
  for (const std::string& value : values)
    texts.push_back(fmt::format("{} AS v{}", cast(value, "STRING"), texts.size()));
  job.sql = fmt::format("SELECT {} FROM {}", fmt::join(texts, ", "), from);
  return cluster.collect(job);
}

std::int64_t count_of(const std::optional<std::string>& text) {
  const auto count = text::parse_int(text.value_or(""));
  if (!count) fail(ErrorKind::Execution, "Spark gave `{}` for a count", base::excerpt(text.value_or("null")));
  return *count;
}

}  // namespace stipule::spark
