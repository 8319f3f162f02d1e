#include "storage/iceberg/catalog/rest_commit.hpp"

namespace stipule::iceberg {
namespace {

Json requirements_of(const TableMetadata& before) {
  if (before.url.empty()) return Json::array({{{"type", "assert-create"}}});
  const Json& json = before.json;
  const Json* current = before.current();
  Json all =
      Json::array({{{"type", "assert-table-uuid"}, {"uuid", json.at("table-uuid")}},
                   {{"type", "assert-ref-snapshot-id"},
                    {"ref", "main"},
                    {"snapshot-id", current != nullptr ? current->at("snapshot-id") : Json()}},
                   {{"type", "assert-current-schema-id"}, {"current-schema-id", json.at("current-schema-id")}},
                   {{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", json.at("last-column-id")}},
                   {{"type", "assert-default-spec-id"}, {"default-spec-id", json.at("default-spec-id")}}});
  if (json.contains("last-partition-id"))
    all.push_back(
        {{"type", "assert-last-assigned-partition-id"}, {"last-assigned-partition-id", json.at("last-partition-id")}});
  return all;
}

class UpdateList {
 public:
  UpdateList(const TableMetadata& before, const TableMetadata& after)
      : before_(before), after_(after), is_creation_(before.url.empty()) {}

  Json build() {
    if (is_creation_) add("assign-uuid", {{"uuid", after_.json.at("table-uuid")}});
    if (differs("format-version")) add("upgrade-format-version", {{"format-version", after_.format_version()}});
    for (const Json& schema : added("schemas", "schema-id"))
      add("add-schema", {{"schema", schema}, {"last-column-id", after_.json.at("last-column-id")}});
    if (differs("current-schema-id"))
      add("set-current-schema", {{"schema-id", chosen("schemas", "schema-id", "current-schema-id")}});
    for (const Json& spec : added("partition-specs", "spec-id")) add("add-spec", {{"spec", spec}});
    if (differs("default-spec-id"))
      add("set-default-spec", {{"spec-id", chosen("partition-specs", "spec-id", "default-spec-id")}});
    if (is_creation_) {
      add("add-sort-order", {{"sort-order", after_.json.at("sort-orders").at(0)}});
      add("set-default-sort-order", {{"sort-order-id", kLastAdded}});
      add("set-location", {{"location", after_.json.at("location")}});
    }
    add_properties();
    add_snapshots();
    return std::move(updates_);
  }

 private:
  // A catalog may give a new schema or spec another id. This one stands for whichever it gave.
  static constexpr int kLastAdded = -1;

  void add(const char* action, const Json& members) { updates_.emplace_back(Json{{"action", action}}).update(members); }

  [[nodiscard]] bool differs(const char* key) const {
    return is_creation_ || before_.json.at(key) != after_.json.at(key);
  }

  [[nodiscard]] bool is_new(const char* list, const char* key, const Json& id) const {
    return is_creation_ || find_in(before_.json.at(list), key, id) == nullptr;
  }

  [[nodiscard]] std::vector<Json> added(const char* list, const char* key) const {
    std::vector<Json> found;
    for (const Json& each : after_.json.at(list)) {
      if (is_new(list, key, each.at(key))) found.push_back(each);
    }
    return found;
  }

  [[nodiscard]] Json chosen(const char* list, const char* key, const char* choice) const {
    return is_new(list, key, after_.json.at(choice)) ? Json(kLastAdded) : after_.json.at(choice);
  }

  void add_properties() {
    Json changed = Json::object();
    for (const auto& [name, value] : after_.json.at("properties").items()) {
      if (is_creation_ || before_.json.at("properties").value(name, Json()) != value) changed[name] = value;
    }
    if (!changed.empty()) add("set-properties", {{"updates", changed}});
  }

  void add_snapshots() {
    for (const Json& snapshot : added("snapshots", "snapshot-id")) {
      add("add-snapshot", {{"snapshot", snapshot}});
      Json main = after_.json.at("refs").at("main");
      main["ref-name"] = "main";
      add("set-snapshot-ref", main);
    }
    // Some catalogs take only one id at a time.
    for (const Json& snapshot : before_.json.at("snapshots")) {
      const Json& id = snapshot.at("snapshot-id");
      if (after_.snapshot(id) == nullptr) add("remove-snapshots", {{"snapshot-ids", Json::array({id})}});
    }
  }

  const TableMetadata& before_;
  const TableMetadata& after_;
  bool is_creation_;
  Json updates_ = Json::array();
};

}  // namespace

Json commit_request(const TableMetadata& before, const TableMetadata& after) {
  Json request = {{"requirements", requirements_of(before)}, {"updates", UpdateList(before, after).build()}};
  if (find_in(request.at("updates"), "action", "remove-snapshots") == nullptr) return request;
  // A snapshot must not expire if a branch or a tag has moved to it.
  for (const auto& [name, ref] : before.json.at("refs").items()) {
    if (name != "main")
      request["requirements"].push_back(
          {{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", ref.at("snapshot-id")}});
  }
  return request;
}

bool has_landed(const Json& request, const TableMetadata& metadata) {
  const Json& updates = request.at("updates");
  if (const Json* added = find_in(updates, "action", "add-snapshot")) {
    const Json* found = metadata.snapshot(added->at("snapshot").at("snapshot-id"));
    return found != nullptr && found->value("manifest-list", Json()) == added->at("snapshot").at("manifest-list");
  }
  const auto is_undone = [&](const Json& update) {
    return update.at("action") == "remove-snapshots" && metadata.snapshot(update.at("snapshot-ids").at(0)) != nullptr;
  };
  return !metadata.url.empty() && find_in(updates, "action", "remove-snapshots") != nullptr &&
         std::ranges::none_of(updates, is_undone);
}

bool is_lost(const Json& request, const TableMetadata& metadata) {
  const Json met = requirements_of(metadata);
  const auto is_met = [&](const Json& each) {
    return each.value("ref", "main") != "main" || base::contains(met, each);
  };
  if (std::ranges::all_of(request.at("requirements"), is_met)) return false;
  const Json* added = find_in(request.at("updates"), "action", "add-snapshot");
  if (added == nullptr || metadata.current() == nullptr) return true;
  // It may have landed and expired since, unless the history is whole back to the place where it would be.
  const Json& own = added->at("snapshot");
  const auto is_in_its_place = [&](const Json& snapshot) {
    const Json parent = snapshot.value("parent-snapshot-id", Json());
    return snapshot.value("sequence-number", Json(0)) <= own.at("sequence-number") ||
           (!parent.is_null() && parent == own.value("parent-snapshot-id", Json()));
  };
  return metadata.find_ancestor(metadata.current(), is_in_its_place) != nullptr;
}

}  // namespace stipule::iceberg
