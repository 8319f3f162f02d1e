// Where a package's files lie: in a folder, a zip or a DuckDB file, or at a URL. Paths are relative to the descriptor.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datapackage/backend.hpp"
#include "text/stream.hpp"

namespace stipule::datapackage {

using Names = std::vector<std::string>;

constexpr std::string_view kDescriptorName = "datapackage.json";

class Store {
 public:
  explicit Store(Backend& backend) : backend_(backend) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  [[nodiscard]] virtual bool has(const std::string& path) const = 0;
  // The files beneath a folder, at any depth, in order.
  [[nodiscard]] virtual Names beneath(const std::string& folder) const = 0;
  // The names at the top, of folders too.
  [[nodiscard]] virtual Names names() const;
  [[nodiscard]] virtual text::StreamPtr open(const std::string& path) const = 0;
  // On disk, unpacked if need be.
  [[nodiscard]] virtual base::Path local(const std::string& path) const;
  // A path that DuckDB's Parquet reader can open.
  [[nodiscard]] virtual base::Path for_parquet(const std::string& path) const { return local(path); }
  [[nodiscard]] virtual bool uses_network() const { return false; }
  // Whether it is a full URL, which this store reads.
  [[nodiscard]] virtual bool fetches(const std::string& /*path*/) const { return false; }
  // Empty unless the file is remote.
  [[nodiscard]] virtual std::optional<std::int64_t> remote_bytes(const std::string& /*path*/) const { return {}; }
  // Whether a link on the way leads out of the package.
  [[nodiscard]] virtual bool escapes(const std::string& /*path*/) const { return false; }
  // As the user would name it.
  [[nodiscard]] virtual std::string shown(const std::string& path) const = 0;
  // The name in SQL of the DuckDB file at `path`. In a store that is itself one, it is that.
  [[nodiscard]] virtual std::string database(const std::string& path) const;

  struct Parent {
    std::shared_ptr<Store> store;  // Null if there is none.
    base::Path name;               // Of this one in it.
  };
  // The folder above a local folder, or above a prefix on S3.
  [[nodiscard]] virtual Parent parent() const { return {}; }

 protected:
  [[nodiscard]] std::string attach(const base::Path& file) const;
  Backend& backend_;

 private:
  mutable std::recursive_mutex mutex_;
  mutable std::map<std::string, base::Path> unpacked_;
  mutable std::map<base::Path, std::string> attached_;
};

std::shared_ptr<Store> empty_store(Backend& backend);
std::shared_ptr<Store> folder_store(Backend& backend, const base::Path& folder);
// A zip of one folder counts as that folder.
std::shared_ptr<Store> zip_store(Backend& backend, const base::Path& file, const base::Path& shown);
// Its files, the descriptor among them, are the rows of `stipule.files`.
std::shared_ptr<Store> duckdb_store(Backend& backend, const base::Path& file, const base::Path& shown);

// The names of the tables in a DuckDB file's main schema.
Names tables_in(Backend& backend, const std::string& database);
base::Path unpack(Backend& backend, text::Stream& stream);

bool is_url(const std::string& path);
// A web URL decoded, and without its secrets. Anything else is left as it is.
std::string plain_path(const std::string& path);
// Why a descriptor may not name this path; empty if it may.
std::string path_fault(const Store& store, const std::string& path);

}  // namespace stipule::datapackage
