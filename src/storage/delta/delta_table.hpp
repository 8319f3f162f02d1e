// A Delta table, which can only be read. Its files are all another tool's, and nothing is ever written among them.
#pragma once

#include "storage/table_format.hpp"

namespace stipule::delta {

class DeltaTable final : public storage::TableFormat {
 public:
  DeltaTable(storage::TableLocation location, std::optional<std::int64_t> as_of)
      : TableFormat(std::move(location)), as_of_(as_of) {}

  [[nodiscard]] std::string read_only_reason() const override { return "a Delta table, which can only be read"; }
  [[nodiscard]] bool has_own_schema() const override { return true; }
  [[nodiscard]] std::vector<storage::TableColumn> columns() const override;
  [[nodiscard]] bool allows_missing_column(const std::string& column) const override;
  [[nodiscard]] std::shared_ptr<const storage::Snapshot> open_snapshot() const override;
  [[nodiscard]] bool is_newest(const storage::Snapshot& /*snapshot*/) const override { return !as_of_; }
  [[nodiscard]] std::vector<TableSnapshot> history() const override;

 private:
  // The fields of the snapshot that was opened last, which is opened if need be.
  [[nodiscard]] std::shared_ptr<const std::vector<base::FieldId>> fields() const;

  std::optional<std::int64_t> as_of_;
  std::shared_ptr<const io::ObjectStore> objects_ = std::make_shared<io::ObjectStore>();
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const std::vector<base::FieldId>> fields_;
};

}  // namespace stipule::delta
