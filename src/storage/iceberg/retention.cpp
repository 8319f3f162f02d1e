#include "storage/iceberg/retention.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr const char* kMinSnapshotsKey = "min-snapshots-to-keep";
constexpr const char* kMaxSnapshotAgeKey = "max-snapshot-age-ms";
// Iceberg's default for `max-snapshot-age-ms`.
constexpr std::int64_t kUnpublishedMillis = 5 * base::kMicrosPerDay / 1000;

struct RetentionSetting {
  std::int64_t value = 0;
  std::string reason;
};

std::int64_t snapshot_id_of(const Json& snapshot) { return snapshot.at("snapshot-id"); }

class RetentionPolicy {
 public:
  explicit RetentionPolicy(const TableMetadata& metadata) : metadata_(metadata) {}

  std::map<std::int64_t, std::string> find(bool force) {
    const Json& refs = metadata_.json.at("refs");
    for (const auto& [name, ref] : refs.items()) {
      if (name != "main") reasons_.try_emplace(snapshot_id_of(ref), fmt::format("named by `{}`", base::excerpt(name)));
    }
    if (force) return reasons_;
    for (const auto& [name, ref] : refs.items()) {
      if (name != "main" && ref.at("type") == "branch") keep_branch(name, ref, metadata_.snapshot(snapshot_id_of(ref)));
    }
    keep_branch("main", refs.value("main", Json::object()), metadata_.current());
    keep_unpublished();
    const RetentionSetting age = table_setting(kMaxSnapshotAgeKey);
    for (const Json& snapshot : metadata_.json.at("snapshots")) {
      if (!on_a_branch_.contains(snapshot_id_of(snapshot)) && is_younger(snapshot, age.value))
        keep(snapshot, age.reason);
    }
    return reasons_;
  }

 private:
  void keep(const Json& snapshot, std::string_view reason) {
    reasons_.try_emplace(snapshot_id_of(snapshot), fmt::format("{}; `--force` overrides this", reason));
  }

  [[nodiscard]] bool is_younger(const Json& snapshot, std::int64_t millis) const {
    return millis > 0 && now_ms_ - snapshot.at("timestamp-ms").get<std::int64_t>() <= millis;
  }

  // The value is zero if the table does not set the property.
  [[nodiscard]] RetentionSetting table_setting(const std::string& key) const {
    const std::string property = "history.expire." + key;
    const std::string text = metadata_.property(property);
    const auto value = text.empty() ? 0 : text::parse_int(text);
    if (!value) fail_state("the table's `{}` is `{}`, which is not a whole number", property, base::excerpt(text));
    return {*value, fmt::format("retained by `{}`", property)};
  }

  [[nodiscard]] RetentionSetting branch_setting(const std::string& name, const Json& ref,
                                                const std::string& key) const {
    if (ref.value(key, Json()).is_null()) return table_setting(key);
    return {ref.at(key).get<std::int64_t>(),
            fmt::format("retained by `{}` of the branch `{}`", key, base::excerpt(name))};
  }

  void keep_branch(const std::string& name, const Json& ref, const Json* head) {
    const RetentionSetting count = branch_setting(name, ref, kMinSnapshotsKey);
    const RetentionSetting age = branch_setting(name, ref, kMaxSnapshotAgeKey);
    std::int64_t position = 0;
    metadata_.find_ancestor(head, [&](const Json& snapshot) {
      on_a_branch_.insert(snapshot_id_of(snapshot));
      // A count of one asks only for the branch's head, whichever snapshot that is.
      if (position++ < count.value && count.value > 1) keep(snapshot, count.reason);
      if (is_younger(snapshot, age.value)) keep(snapshot, age.reason);
      return false;
    });
  }

  // The rows of a snapshot that has never been current may exist nowhere else.
  void keep_unpublished() {
    std::set<std::int64_t> published;
    for (const Json& entry : metadata_.json.at("snapshot-log")) published.insert(snapshot_id_of(entry));
    metadata_.find_ancestor(metadata_.current(), [&](const Json& snapshot) {
      published.insert(snapshot_id_of(snapshot));
      if (const auto source = text::parse_int(summary_of(snapshot, "source-snapshot-id"))) published.insert(*source);
      return false;
    });
    for (const Json& snapshot : metadata_.json.at("snapshots")) {
      if (published.contains(snapshot_id_of(snapshot)) || !summary_of(snapshot, kWriteKey).empty()) continue;
      if (const std::string job = summary_of(snapshot, "wap.id"); !job.empty()) {
        keep(snapshot, fmt::format("staged under the `wap.id` `{}`", base::excerpt(job)));
      } else if (is_younger(snapshot, kUnpublishedMillis)) {
        keep(snapshot, "staged or put on a branch in the last 5 days, and not published");
      }
    }
  }

  const TableMetadata& metadata_;
  std::int64_t now_ms_ = base::now() / 1000;
  std::set<std::int64_t> on_a_branch_;
  std::map<std::int64_t, std::string> reasons_;
};

}  // namespace

std::map<std::int64_t, std::string> retained_snapshots(const TableMetadata& metadata, bool force) {
  return RetentionPolicy(metadata).find(force);
}

}  // namespace stipule::iceberg
