#include "storage/host/host_table.hpp"

#include "base/clock.hpp"

namespace stipule::storage {
namespace {

class HostSnapshot final : public Snapshot {
 public:
  explicit HostSnapshot(base::FileLocation file)
      : Snapshot(nullptr, {{.path = "host table"}}), file_(std::move(file)) {}

  [[nodiscard]] base::FileLocation locate(const std::string& /*path*/) const override { return file_; }
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& /*path*/) const override {
    return base::FileVersion();
  }

  [[nodiscard]] std::optional<FileContents> read_manifest(const std::string& /*name*/) const override {
    const std::scoped_lock lock(mutex_);
    return manifest_;
  }

  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override {
    const std::scoped_lock lock(mutex_);
    manifest_ = {name, text};
    return true;
  }

 private:
  base::FileLocation file_;
  mutable std::mutex mutex_;
  mutable std::optional<FileContents> manifest_;
};

class HostBinding final : public TableFormat {
 public:
  HostBinding(TableLocation location, base::FileLocation file)
      : TableFormat(std::move(location)), snapshot_(std::make_shared<HostSnapshot>(std::move(file))) {}

  [[nodiscard]] std::string read_only_reason() const override { return "a host table, which can only be read"; }
  [[nodiscard]] std::shared_ptr<const Snapshot> open_snapshot() const override { return snapshot_; }

 private:
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace

std::shared_ptr<const TableFormat> host_table(TableLocation location, std::shared_ptr<const TableSource> source,
                                              const std::vector<std::string>& columns) {
  std::vector<base::FieldId> fields;
  fields.reserve(columns.size());
  for (const std::string& name : columns) fields.push_back({.name = name});
  base::FileLocation file(location.uri.text());
  file.host = std::move(source);
  file.fields = std::make_shared<const std::vector<base::FieldId>>(std::move(fields));
  file.modified = base::now();
  return std::make_shared<HostBinding>(std::move(location), std::move(file));
}

}  // namespace stipule::storage
