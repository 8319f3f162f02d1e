#include "text/bounded_json.hpp"

#include "base/strings.hpp"
#include "text/numbers.hpp"

namespace stipule::text {
namespace {

using base::Json;

// Builds a JSON value under limits on depth and keys. The library's builder has no limits, and silently drops a
// duplicate key.
class BoundedJsonBuilder : public nlohmann::json_sax<Json> {
 public:
  explicit BoundedJsonBuilder(JsonNumbers numbers) : numbers_(numbers) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& digits) override {
    if (numbers_ == JsonNumbers::AllAsDigits) return add(Json::binary({digits.begin(), digits.end()}));
    const bool may_round = digits.size() > kDigitsInAnyDouble;
    const auto exact = numbers_ == JsonNumbers::LongAsDigits && may_round ? BigDecimal::parse(digits) : std::nullopt;
    return exact && !exact->round_trips(value) ? add(Json::binary({digits.begin(), digits.end()})) : add(value);
  }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (open_.back()->contains(name))
      error_message = fmt::format("an object has the key `{}` twice", base::excerpt(name));
    is_past_limit = open_.back()->size() == kMaxJsonKeys;
    if (is_past_limit) error_message = fmt::format("an object is past the limit of {} keys", kMaxJsonKeys);
    key_ = std::move(name);
    return error_message.empty();
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view cause = error.what();
    error_message = base::printable(base::first_characters(cause.substr(cause.find(' ') + 1), 200));
    return false;
  }

  Json root;
  std::string error_message;
  bool is_past_limit = false;

 private:
  Json& insert(Json value) {
    if (open_.empty()) return root = std::move(value);
    if (open_.back()->is_array()) return open_.back()->emplace_back(std::move(value));
    return (*open_.back())[key_] = std::move(value);
  }

  bool add(Json value) {
    insert(std::move(value));
    return true;
  }

  bool open(Json empty) {
    open_.push_back(&insert(std::move(empty)));
    is_past_limit = open_.size() > kMaxJsonDepth;
    if (is_past_limit) error_message = fmt::format("it is nested past the limit of {} levels", kMaxJsonDepth);
    return error_message.empty();
  }

  JsonNumbers numbers_;
  std::vector<Json*> open_;
  std::string key_;
};

}  // namespace

ParsedJson parse_json(std::string_view text, JsonNumbers numbers) {
  // The parser would stop there.
  if (base::contains(text, '\0')) return {.error = "it holds a zero byte"};
  BoundedJsonBuilder builder(numbers);
  if (Json::sax_parse(text, &builder)) return {std::move(builder.root)};
  return {.error = builder.error_message, .is_past_limit = builder.is_past_limit};
}

std::string scalar_text(const Json& scalar) {
  if (scalar.is_binary()) return {scalar.get_binary().begin(), scalar.get_binary().end()};
  return scalar.is_string() ? scalar.get<std::string>() : base::compact_json(scalar);
}

}  // namespace stipule::text
