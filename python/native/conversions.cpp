#include "conversions.hpp"

#include "arrow_streams.hpp"

namespace stipule::python {

Format dict_get_format(const nb::dict& dict, const char* key) {
  return dict_get_choice<Format>(dict, key,
                                 {{"parquet", Format::Parquet},
                                  {"arrow", Format::Arrow},
                                  {"json", Format::Json},
                                  {"table", Format::Table},
                                  {"csv", Format::Csv},
                                  {"tsv", Format::Tsv},
                                  {"xlsx", Format::Xlsx}});
}

OnReadViolation to_on_read_violation(const nb::dict& dict) {
  return dict_get_choice<OnReadViolation>(dict, "on_violation",
                                          {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}});
}

CsvOptions to_csv_options(const nb::dict& dict) {
  return {.encoding = dict_get<std::string>(dict, "encoding"),
          .delimiter = dict_get<std::string>(dict, "delimiter"),
          .header_row = dict_get<int>(dict, "header_row"),
          .skip_initial_space = dict_get<bool>(dict, "skip_initial_space"),
          .decimal_char = dict_get<std::string>(dict, "decimal_char"),
          .group_char = dict_get<std::string>(dict, "group_char"),
          .date_format = dict_get<std::string>(dict, "date_format"),
          .no_header = dict_get<bool>(dict, "no_header"),
          .header_rows = dict_get<std::vector<int>>(dict, "header_rows"),
          .footer_rows = dict_get<int>(dict, "footer_rows"),
          .quote_char = dict_get<std::optional<std::string>>(dict, "quote_char"),
          .missing_values = dict_get<StringList>(dict, "missing_values"),
          .true_values = dict_get<StringList>(dict, "true_values"),
          .false_values = dict_get<StringList>(dict, "false_values"),
          .rename = dict_get<std::map<std::string, std::string>>(dict, "rename"),
          .sheet = dict.contains("sheet") && nb::isinstance<nb::int_>(dict["sheet"])
                       ? std::to_string(dict_get<int>(dict, "sheet"))
                       : dict_get<std::string>(dict, "sheet"),
          .property = dict_get<std::string>(dict, "property")};
}

EngineOptions to_engine_options(const nb::dict& dict) {
  EngineOptions engine{.memory_limit = dict_get<std::int64_t>(dict, "memory_limit"),
                       .threads = dict_get<int>(dict, "threads"),
                       .transient = dict_get<bool>(dict, "transient"),
                       .iceberg = {dict_get<Path>(dict, "catalog"), dict_get<std::string>(dict, "catalog_name"),
                                   dict_get<std::string>(dict, "warehouse"),
                                   dict_get<std::map<std::string, std::string>>(dict, "catalog_properties")},
                       .as_of = dict_get<AsOf>(dict, "as_of")};
  if (const auto cache = dict_get<nb::dict>(dict, "cache"); !cache.empty()) {
    engine.cache = {dict_get<std::int64_t>(cache, "entries"), dict_get<std::int64_t>(cache, "bytes"),
                    std::chrono::milliseconds(dict_get<std::int64_t>(cache, "milliseconds"))};
  }
  return engine;
}

QueryOptions to_query_options(const nb::dict& dict, const Control& control) {
  QueryOptions options{.on_violation = to_on_read_violation(dict),
                       .envelope = dict_get<bool>(dict, "envelope"),
                       .use_stored = dict_get<bool>(dict, "use_stored", true),
                       .control = control,
                       .as_of = dict_get<AsOf>(dict, "as_of")};
  options.time_limit =
      std::chrono::milliseconds(dict_get<std::int64_t>(dict, "milliseconds", options.time_limit.count()));
  const nb::object signer = dict.get("signer", nb::none());
  options.signer =
      nb::isinstance<NativeSigner>(signer) ? nb::cast<NativeSigner&>(signer).sign : dict_get<Signer>(dict, "signer");
  if (!dict_get<std::string>(dict, "signed_format").empty())
    options.signed_format = dict_get_format(dict, "signed_format");
  return options;
}

WriteOptions to_write_options(const nb::dict& dict, const Control& control) {
  using enum OnWriteViolation;
  return {.append = dict_get<bool>(dict, "append"),
          .on_violation = dict_get_choice<OnWriteViolation>(dict, "on_violation",
                                                            {{"refuse", Refuse}, {"exclude", Exclude}, {"warn", Warn}}),
          .ignore_extra = dict_get<bool>(dict, "ignore_extra"),
          .control = control,
          .merge = dict_get<StringList>(dict, "merge"),
          .force = dict_get<bool>(dict, "force")};
}

Caller to_caller(const nb::dict& dict) {
  Caller caller{.id = dict_get<std::string>(dict, "id"),
                .tenant = dict_get<std::string>(dict, "tenant"),
                .purpose = dict_get<std::string>(dict, "purpose"),
                .tier = dict_get<std::string>(dict, "tier"),
                .classification = dict_get<std::string>(dict, "classification"),
                .clearance = dict_get<std::int64_t>(dict, "clearance"),
                .roles = dict_get<StringList>(dict, "roles"),
                .other = dict_get<std::map<std::string, CallerValue>>(dict, "other"),
                .issuer = dict_get<std::string>(dict, "issuer")};
  if (const auto now = dict_get<std::string>(dict, "now"); !now.empty()) caller.now = parse_time(now);
  return caller;
}

Input to_input(nb::handle data) {
  if (!nb::isinstance<nb::dict>(data)) return Input::from_arrow(ImportedArrowStream(data).get());
  const auto file = nb::borrow<nb::dict>(data);
  const auto blank_rows = dict_get_choice<BlankRows>(
      file, "blank_rows", {{"refuse", BlankRows::Refuse}, {"skip", BlankRows::Skip}, {"keep", BlankRows::Keep}});
  return Input::from_files(
      dict_get<std::vector<Path>>(file, "paths"),
      {dict_get<std::map<std::string, std::string>>(file, "types"), blank_rows, to_csv_options(file)});
}

nb::list columns_to_list(const std::vector<Column>& columns) {
  nb::list tuples;
  for (const Column& column : columns)
    tuples.append(nb::make_tuple(column.name, column.type, column.arrow_type, column.description));
  return tuples;
}

}  // namespace stipule::python
