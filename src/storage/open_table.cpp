#include "storage/open_table.hpp"

#include "base/strings.hpp"
#include "storage/delta/delta_table.hpp"
#include "storage/iceberg/iceberg_table.hpp"
#include "storage/local/local_table.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::storage {
namespace {

std::string_view without_file_scheme(std::string_view address) {
  return address.starts_with("file://") ? address.substr(std::string_view("file://").size()) : address;
}

std::optional<io::Uri> resolve_remote(std::string_view address) {
  if (address.ends_with('/')) address.remove_suffix(1);
  auto uri = io::Uri::parse(address);
  if (!uri || !uri->is_on_s3()) return std::nullopt;
  const auto is_special = [](const std::string& part) { return base::is_any_of(part, "", ".", ".."); };
  return std::ranges::any_of(base::split(uri->authority + uri->path, '/'), is_special) ? std::nullopt : uri;
}

}  // namespace

std::optional<std::string_view> local_address(std::string_view kind, std::string_view address) {
  const std::string_view path = without_file_scheme(address);
  return kind == "iceberg" || path.find("://") != std::string_view::npos ? std::nullopt : std::optional(path);
}

std::optional<TableLocation> resolve_location(const std::string& kind, const std::string& address,
                                              const base::Path& root) {
  if (kind == "iceberg") return TableLocation{FormatKind::Iceberg, {.scheme = kind, .authority = address}};
  const auto path = local_address(kind, address);
  const auto uri =
      path ? io::Uri::of(base::canonical_path(root / *path)) : resolve_remote(without_file_scheme(address));
  if (!uri) return std::nullopt;
  return TableLocation{kind == "delta" ? FormatKind::Delta : FormatKind::Native, *uri};
}

std::shared_ptr<const TableFormat> open_table(const TableLocation& location, const iceberg::WorkspaceCatalogs& catalogs,
                                              std::optional<std::int64_t> as_of) {
  if (location.format == FormatKind::Delta) return std::make_shared<delta::DeltaTable>(location, as_of);
  if (location.format == FormatKind::Iceberg) {
    const std::string& identifier = location.uri.authority;
    return std::make_shared<iceberg::IcebergTable>(location,
                                                   catalogs.open(catalogs.settings_for(identifier))(identifier), as_of);
  }
  if (const auto path = location.uri.local_path()) return std::make_shared<LocalTable>(*path, as_of);
  return std::make_shared<S3Table>(location.uri, as_of);
}

base::Json table_reference(const TableLocation& location, const iceberg::WorkspaceCatalogs& catalogs,
                           const base::Path& root) {
  const auto path = location.uri.local_path();
  base::Json reference = {{"binding", path ? path->lexically_relative(root).string() : location.uri.text()}};
  if (location.format == FormatKind::Iceberg) reference.update(catalogs.settings_for(location.uri.authority).to_json());
  return reference;
}

std::shared_ptr<const TableFormat> open_reference(const base::Json& reference,
                                                  const iceberg::WorkspaceCatalogs& catalogs, const base::Path& root) {
  const std::string binding = reference.at("binding");
  const io::Uri uri = io::Uri::parse(binding).value_or(io::Uri::of(base::canonical_path(root / binding)));
  if (uri.scheme != "iceberg") return open_table({FormatKind::Native, uri}, catalogs);
  const auto catalog = catalogs.open(catalogs.with_secrets(iceberg::CatalogSettings::from_json(reference)));
  return std::make_shared<iceberg::IcebergTable>(TableLocation{FormatKind::Iceberg, uri}, catalog(uri.authority),
                                                 std::nullopt);
}

void remember_table(const TableLocation& location, const std::function<std::vector<TableLocation>()>& others,
                    const iceberg::WorkspaceCatalogs& catalogs) {
  if (location.format != FormatKind::Iceberg) return;
  catalogs.remember(location.uri.authority, [&] {
    std::vector<std::string> identifiers;
    for (const TableLocation& other : others()) {
      if (other.format == FormatKind::Iceberg) identifiers.push_back(other.uri.authority);
    }
    return identifiers;
  });
}

}  // namespace stipule::storage
