#include "storage/host/host_table.hpp"

#include "base/clock.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {
namespace {

class HostSnapshot final : public Snapshot {
 public:
  explicit HostSnapshot(base::Place place) : Snapshot(nullptr, {{.path = "host table"}}), place_(std::move(place)) {}

  [[nodiscard]] base::Place place(const std::string& /*path*/) const override { return place_; }
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& /*path*/) const override { return base::Stamp(); }

  [[nodiscard]] std::optional<StoredText> read_manifest(const std::string& /*name*/) const override {
    const std::scoped_lock lock(mutex_);
    return manifest_;
  }

  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override {
    const std::scoped_lock lock(mutex_);
    manifest_ = {name, text};
    return true;
  }

 private:
  base::Place place_;
  mutable std::mutex mutex_;
  mutable std::optional<StoredText> manifest_;
};

class HostTable final : public Binding {
 public:
  HostTable(base::Path location, base::Place place)
      : Binding(std::move(location)), snapshot_(std::make_shared<HostSnapshot>(std::move(place))) {}

  [[nodiscard]] std::string read_only_kind() const override { return "a host table"; }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const override { return snapshot_; }
  [[nodiscard]] bool is_newest(const Snapshot& /*snapshot*/) const override { return true; }
  [[nodiscard]] bool has_commit(const std::string& /*id*/) const override { return false; }
  [[nodiscard]] std::vector<std::string> stray_files(Strays /*kind*/) const override { return {}; }
  [[nodiscard]] Sweep sweep(const VacuumOptions& /*options*/) const override { return {}; }

  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& /*scratch*/) const override {
    fail_invalid("a host table can only be read");
  }

 private:
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace

std::shared_ptr<const Binding> host_table(base::Path location, std::shared_ptr<const TableSource> source,
                                          const std::vector<std::string>& columns) {
  std::vector<base::FieldId> fields;
  fields.reserve(columns.size());
  for (const std::string& name : columns) fields.push_back({.name = name});
  base::Place place(location);
  place.host = std::move(source);
  place.fields = std::make_shared<const std::vector<base::FieldId>>(std::move(fields));
  place.modified = base::now();
  return std::make_shared<HostTable>(std::move(location), std::move(place));
}

}  // namespace stipule::storage
