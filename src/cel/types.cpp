#include "cel/types.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::cel {

Type Type::list_of(const Type& element) {
  Type type(TypeKind::List);
  type.children.push_back(element);
  return type;
}

bool Type::operator==(const Type& other) const {
  return kind == other.kind && size == other.size && children == other.children &&
         (!layout || *layout == *other.layout);
}

std::string Type::name() const {
  static constexpr std::array kNames = {"bool",  "int",       "uint",     "double", "string",
                                        "bytes", "timestamp", "duration", "date"};
  if (kind == TypeKind::Decimal) return fmt::format("decimal of scale {}", size);
  if (kind == TypeKind::List) return fmt::format("list<{}>", element().name());
  if (kind == TypeKind::Embedding) return fmt::format("embedding of {}", size);
  if (kind == TypeKind::Uuid) return "uuid";
  if (kind == TypeKind::Time) return "time";
  return layout ? layout->name() : kNames.at(static_cast<std::size_t>(kind));
}

bool sorts_before(const Value& left, const Value& right) {
  return std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::vector<Value>>) {
          return false;
        } else if constexpr (std::is_same_v<T, double>) {
          return !std::isnan(value) && (std::isnan(std::get<T>(right.data)) || value < std::get<T>(right.data));
        } else {
          return value < std::get<T>(right.data);
        }
      },
      left.data);
}

ColumnType ColumnType::of(ColumnKind kind, int width, int scale) {
  return {.kind = kind, .width = width, .scale = scale};
}

ColumnType ColumnType::list_of(const ColumnType& element) {
  return {.kind = ColumnKind::List, .children = {{"", element}}};
}

ColumnType ColumnType::map_of(const ColumnType& key, const ColumnType& value) {
  return {.kind = ColumnKind::Map, .children = {{"key", key}, {"value", value}}};
}

ColumnType ColumnType::zoneless_timestamp(int scale) {
  return {.kind = ColumnKind::Timestamp, .scale = scale, .is_zoneless = true};
}

ColumnType ColumnType::for_rule_type(const Type& type) {
  switch (type.kind) {
    case TypeKind::Bool: return of(ColumnKind::Bool);
    case TypeKind::Uint: return of(ColumnKind::Uint, 64);
    case TypeKind::Double: return of(ColumnKind::Float, 64);
    case TypeKind::String: return of(ColumnKind::Utf8);
    case TypeKind::Bytes: return of(ColumnKind::Binary);
    case TypeKind::List: return list_of(for_rule_type(type.element()));
    case TypeKind::Embedding: return of(ColumnKind::Embedding, type.size);
    case TypeKind::Decimal: return of(ColumnKind::Decimal, kMaxDecimalDigits);
    case TypeKind::Uuid: return of(ColumnKind::Uuid);
    case TypeKind::Struct:
    case TypeKind::Map: return *type.layout;
    default: return of(ColumnKind::Int, 64);
  }
}

ColumnType ColumnType::widest(const Type& type) {
  switch (type.kind) {
    case TypeKind::Timestamp: return of(ColumnKind::Timestamp, 0, 6);
    case TypeKind::Duration: return of(ColumnKind::Duration, 0, 6);
    case TypeKind::Date: return of(ColumnKind::Date);
    case TypeKind::Time: return of(ColumnKind::Time);
    case TypeKind::Decimal: return of(ColumnKind::Decimal, kMaxDecimalDigits, type.size);
    case TypeKind::List: return list_of(widest(type.element()));
    default: return for_rule_type(type);
  }
}

bool ColumnType::operator==(const ColumnType& other) const = default;

const ColumnType& ColumnType::element() const { return children.front().type; }

const ColumnType& ColumnType::key() const { return children.front().type; }

const ColumnType& ColumnType::value() const { return children.back().type; }

bool ColumnType::is_text() const {
  return base::is_any_of(kind, ColumnKind::Utf8, ColumnKind::LargeUtf8, ColumnKind::Json);
}

bool ColumnType::is_number() const {
  return base::is_any_of(kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Float, ColumnKind::Decimal);
}

bool ColumnType::contains(const std::function<bool(const ColumnType&)>& test) const {
  return test(*this) || std::ranges::any_of(children, [&](const Field& child) { return child.type.contains(test); });
}

ColumnType ColumnType::as_stored() const {
  ColumnType type = *this;
  if (kind == ColumnKind::Timestamp) type.scale = std::max(scale, 6);
  for (Field& child : type.children) child.type = child.type.as_stored();
  return type;
}

std::optional<Type> ColumnType::rule_type() const {
  switch (kind) {
    case ColumnKind::Bool: return TypeKind::Bool;
    case ColumnKind::Int: return TypeKind::Int;
    case ColumnKind::Uint: return TypeKind::Uint;
    case ColumnKind::Float: return TypeKind::Double;
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8:
    case ColumnKind::Json: return TypeKind::String;
    case ColumnKind::Uuid: return TypeKind::Uuid;
    case ColumnKind::Time: return TypeKind::Time;
    case ColumnKind::Binary: return TypeKind::Bytes;
    case ColumnKind::Timestamp: return TypeKind::Timestamp;
    case ColumnKind::Duration: return TypeKind::Duration;
    case ColumnKind::Date: return TypeKind::Date;
    case ColumnKind::Decimal: return Type(TypeKind::Decimal, scale);
    case ColumnKind::Embedding: return Type(TypeKind::Embedding, width);
    case ColumnKind::List: {
      const auto inner = element().rule_type();
      return inner ? std::optional(Type::list_of(*inner)) : std::nullopt;
    }
    case ColumnKind::Opaque: return std::nullopt;
    case ColumnKind::Map:
      if (!key().rule_type() || !key().rule_type()->is_scalar() || !value().rule_type()) return std::nullopt;
      break;
    case ColumnKind::Struct: break;
  }
  Type nested(kind == ColumnKind::Map ? TypeKind::Map : TypeKind::Struct);
  nested.layout = std::make_shared<const ColumnType>(*this);
  return nested;
}

const Field* find_column(const Schema& schema, std::string_view name) {
  if (const Field* exact = base::find_by(schema, &Field::name, name)) return exact;
  const std::string wanted = base::lower(name);
  for (const Field& field : schema) {
    if (field.name.size() == name.size() && base::lower(field.name) == wanted) return &field;
  }
  return nullptr;
}

ColumnType with_scalars_changed(ColumnType type, const ColumnType* other,
                                const std::function<void(ColumnType& scalar, const ColumnType* other)>& change) {
  if (type.children.empty()) change(type, other);
  for (Field& child : type.children) {
    const Field* match =
        other != nullptr && other->kind == type.kind ? find_column(other->children, child.name) : nullptr;
    child.type = with_scalars_changed(child.type, match != nullptr ? &match->type : nullptr, change);
  }
  return type;
}

ColumnType with_declared_labels(const ColumnType& stored, const ColumnType* declared) {
  return with_scalars_changed(stored, declared, [](ColumnType& scalar, const ColumnType* wanted) {
    scalar.is_zoneless = scalar.is_zoneless && wanted != nullptr && wanted->is_zoneless;
    if (scalar.kind == ColumnKind::Json) scalar.kind = ColumnKind::Utf8;
    if (scalar.is_text() && wanted != nullptr && wanted->kind == ColumnKind::Json) scalar.kind = ColumnKind::Json;
  });
}

bool can_expose_as(const ColumnType& stored, const ColumnType& declared) {
  switch (declared.kind) {
    case ColumnKind::Struct:
      return stored.kind == declared.kind && std::ranges::all_of(declared.children, [&](const Field& field) {
               const Field* source = find_column(stored.children, field.name);
               return source != nullptr && can_expose_as(source->type, field.type);
             });
    case ColumnKind::Map:
      // Two keys could round to one.
      return stored.kind == declared.kind && can_expose_as(stored.key(), declared.key()) &&
             declared.key().width >= stored.key().width && declared.key().scale >= stored.key().scale &&
             can_expose_as(stored.value(), declared.value());
    case ColumnKind::List: return stored.kind == declared.kind && can_expose_as(stored.element(), declared.element());
    case ColumnKind::Embedding:
      // Parquet cannot say how long a list is, so a list of float32 may be an embedding.
      return stored == declared || stored == ColumnType::list_of(ColumnType::of(ColumnKind::Float, 32));
    case ColumnKind::Json: return stored.kind == declared.kind;
    default: return stored.rule_type() == declared.rule_type() && (stored.is_zoneless || !declared.is_zoneless);
  }
}

}  // namespace stipule::cel
