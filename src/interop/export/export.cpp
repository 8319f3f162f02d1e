// export_package: one ordinary query, saved as Parquet, described, and swapped in.
#include <stipule/bridge.hpp>

#include "base/strings.hpp"
#include "datapackage/convert/convert.hpp"
#include "datapackage/infer/field_types.hpp"
#include "datapackage/validate/validate.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/access.hpp"
#include "interop/import/contract_draft.hpp"

namespace stipule {
namespace interop {
namespace {

constexpr const char* kEnvelopeFile = "envelope.json";

// The package goes to the caller, and these counts describe rows that are hidden from them.
Json without_hidden_counts(Json envelope) {
  envelope.erase("scan");
  for (Json& contract : envelope["contracts"]) contract["excluded"] = Json::object();
  return envelope;
}

class PackageExport {
 public:
  PackageExport(Engine& engine, const std::string& name, const Caller& caller, const base::Path& dest,
                const ExportOptions& options)
      : engine_(engine),
        caller_(caller),
        options_(options),
        convert_options_{.format = options.format, .overwrite = options.overwrite, .control = options.query.control},
        destination_(datapackage::PackageModel(datapackage::SourceLocation(""), {}), dest, convert_options_),
        report_{.contract = name, .dest = dest.string(), .format = destination_.format()} {
    const std::size_t slash = name.rfind('/');
    table_ = slug(name.substr(slash == std::string::npos ? 0 : slash + 1));
    if (base::is_any_of(table_, "", "envelope")) table_ = "data";
    package_ = slug(name.substr(0, slash)).empty() ? table_ : slug(name.substr(0, slash));
  }

  ExportReport run() {
    if (options_.query.signer && report_.format != "parquet")
      fail_request("a signature covers the rows as Parquet, so it needs that format");
    if (report_.format == "parquet") refuse_binding();
    Names columns;
    for (const std::string& column : options_.columns) columns.push_back(cel::quote_name(column));
    const std::string sql = fmt::format("SELECT {} FROM {}", fmt::join(columns.empty() ? Names{"*"} : columns, ", "),
                                        cel::quote_name(report_.contract));
    // The query is checked first, so that a refusal makes no folder, and a folder that cannot be made costs no budget.
    std::ignore = engine_.check(sql, caller_, options_.query);
    base::make_folders(destination_.path().parent_path());
    const io::ScratchFolder scratch(destination_.path().parent_path());
    folder_ = scratch.path() / "package";
    base::make_folders(folder_);
    save_rows(sql);
    describe();
    if (report_.format == "parquet") {
      destination_.swap_in(folder_);
    } else {
      report_.notes = datapackage::convert(*load_staged(), destination_.path(), convert_options_).notes;
    }
    return report_;
  }

 private:
  [[nodiscard]] std::shared_ptr<datapackage::PackageModel> load_staged() const {
    return datapackage::load(folder_, {.engine = InternalApi(engine_).options()});
  }

  // External Parquet is found by listing, so an export inside its binding would become more of its rows.
  void refuse_binding() const {
    const InternalApi api(engine_);
    const engine::Workspace& workspace = api.workspace();
    for (const engine::ContractPtr& contract : workspace.load_all(workspace.list_contracts())) {
      const auto location = engine::location_of(workspace, *contract);
      if (location && io::Uri::of(destination_.path()).is_within(location->uri))
        fail_request("{} lies in a contract's binding; choose another place", backquoted(report_.dest));
    }
  }

  void save(const std::string& name, const std::string& text) const { base::replace_file(folder_ / name, text); }

  void save_rows(const std::string& sql) {
    const InternalApi api(engine_);
    const engine::Workspace& workspace = api.workspace();
    const bool is_owner = engine::owns_rows(workspace, *workspace.require(report_.contract), caller_.tenant);
    const auto redact = [is_owner](const std::string& envelope) {
      return is_owner ? Json::parse(envelope) : without_hidden_counts(Json::parse(envelope));
    };
    QueryOptions query_options = options_.query;
    query_options.envelope = true;
    query_options.signed_format = Format::Parquet;
    if (query_options.signer) {
      query_options.signer = [redact, sign = query_options.signer](const std::string& envelope) {
        return sign(base::compact_json(redact(envelope)));
      };
    }
    description_ = engine_.describe(report_.contract, caller_);
    const Query query = engine_.query(sql, caller_, query_options);
    report_.rows = query.rows().save(Format::Parquet, folder_ / (table_ + ".parquet"));
    report_.contracts = query.contracts();
    report_.envelope = base::indented_json(redact(to_json(query.envelope())));
    save(kEnvelopeFile, report_.envelope + "\n");
  }

  [[nodiscard]] Json field_of(const datapackage::TableColumn& column) const {
    Json field = datapackage::field_json(column.field, {});
    const Column* exposed = base::find_by(description_.columns, &Column::name, column.name);
    if (exposed == nullptr) return field;
    if (!exposed->description.empty()) field["description"] = exposed->description;
    field["stipule:type"] = exposed->type;
    return field;
  }

  // Writes the descriptor. It claims no constraint or key, since masks, noise and hidden rows can break any of them.
  void describe() {
    const Control& control = options_.query.control;
    const auto parquet_model =
        datapackage::load(folder_ / (table_ + ".parquet"), {.engine = InternalApi(engine_).options()});
    Json table = {{"name", table_}, {"type", "table"}, {"path", table_ + ".parquet"}, {"format", "parquet"}};
    if (!description_.description.empty()) table["description"] = description_.description;
    datapackage::refresh_hash(*parquet_model->store, {table_ + ".parquet"}, table);
    Json fields = Json::array();
    Names unused;
    for (const auto& column : datapackage::typed_columns(*parquet_model, parquet_model->resources.at(0),
                                                         datapackage::InferredFormats::Standard, control, unused))
      fields.push_back(field_of(column));
    Json envelope = {
        {"name", "envelope"}, {"path", kEnvelopeFile}, {"format", "json"}, {"mediatype", "application/json"}};
    datapackage::refresh_hash(*parquet_model->store, {kEnvelopeFile}, envelope);
    const auto validated = [&] {
      table["schema"] = {{"fields", fields}, {"missingValues", Json::array()}};
      save(std::string(datapackage::kDescriptorName),
           datapackage::document_text({{"$schema", datapackage::kProfileOfVersion2},
                                       {"name", package_},
                                       {"version", description_.version},
                                       {"resources", Json::array({table, envelope})}}));
      return datapackage::validate(*load_staged(), {.control = control});
    };
    ValidationReport checked = validated();
    if (checked.count(Severity::Error) == 0) return;
    // Table Schema's types have no form for some values, such as the year 10000, or NaN in a list.
    for (Json& field : fields) {
      const auto is_of_field = [&](const Issue& issue) { return issue.column == text_member(field, "name"); };
      if (std::ranges::none_of(checked.issues, is_of_field)) continue;
      field["type"] = "any";
      field.erase("format");
    }
    checked = validated();
    if (const Issue* issue = base::find_by(checked.issues, &Issue::severity, Severity::Error))
      fail_input("these rows make no valid data package: {}", issue->message);
  }

  Engine& engine_;
  const Caller& caller_;
  const ExportOptions& options_;
  ConvertOptions convert_options_;
  datapackage::Destination destination_;
  ExportReport report_;
  std::string package_;
  std::string table_;
  Description description_;
  base::Path folder_;
};

}  // namespace
}  // namespace interop

ExportReport export_package(Engine& engine, const std::string& name, const Caller& caller,
                            const std::filesystem::path& dest, const ExportOptions& options) {
  return interop::PackageExport(engine, name, caller, dest, options).run();
}

}  // namespace stipule
