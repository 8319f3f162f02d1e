#include "engine/policy/budget_ledger.hpp"

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/json_cursor.hpp"
#include "base/lock_file.hpp"

namespace stipule::engine {
namespace {

constexpr std::string_view kLedgerHead = "budgets.json";
constexpr std::string_view kShardsFolder = "budgets";
constexpr unsigned long kShards = 1024;
// It separates a budget's name from a holder's, and occurs in neither.
constexpr char kNameSeparator = '\x1f';

std::string shard_of(const std::string& holder) {
  return fmt::format("{:04}.json", std::stoul(base::sha256_hex(holder).substr(0, 4), nullptr, 16) % kShards);
}

std::vector<std::string> shard_names(const base::Path& state_folder) {
  std::vector<std::string> names = base::list_names(state_folder / kShardsFolder);
  std::erase_if(names, [](const std::string& name) {
    return name.find_first_not_of("0123456789") != 4 || name.substr(4) != ".json";
  });
  return names;
}

// Spending was in the head, so it is no more open than that.
void make_shards_folder(const base::Path& state_folder) {
  using std::filesystem::perms;
  const base::Path folder = state_folder / kShardsFolder;
  base::make_folders(folder);
  std::error_code failure;
  const perms head = std::filesystem::status(state_folder / kLedgerHead, failure).permissions();
  const perms closed = ((head & perms::group_read) == perms::none ? perms::group_all : perms::none) |
                       ((head & perms::others_read) == perms::none ? perms::others_all : perms::none);
  if (!failure) std::filesystem::permissions(folder, closed, std::filesystem::perm_options::remove, failure);
}

struct LedgerFile {
  base::Json json;
  BudgetLedger::Spending spending;
};

// An entry is [epsilon, delta, last charged]. In format 1 it is the epsilon alone.
BudgetLedger::Spent read_spent(const base::Path& path, base::JsonCursor& in) {
  const std::string_view text = in.skip();
  base::JsonCursor entry(path, text);
  if (!text.ends_with(']')) return {entry.real()};
  const auto next = [&]() -> base::JsonCursor& {
    if (!entry.next_element()) base::fail_damaged(path, "an entry of its spending is cut short");
    return entry;
  };
  return {next().real(), next().real(), next().integer()};
}

LedgerFile decode_ledger_file(const base::Path& path, const std::string& text) {
  std::string_view spent = "{}";
  LedgerFile file{base::parse_state_file(path, text, "spent", spent)};
  base::JsonCursor in(path, spent);
  for (std::string key; in.next_member(key);) {
    const std::size_t separator = key.find(kNameSeparator);
    file.spending[{key.substr(0, separator), key.substr(separator + 1)}] = read_spent(path, in);
  }
  return file;
}

template <class T>
void read_term(const base::Json& values, std::optional<T> BudgetTerms::* term,
               std::map<std::string, BudgetTerms>& all) {
  for (const auto& each : values.items()) all[each.key()].*term = each.value().get<T>();
}

// The head has an object for each term, which maps budgets to their values. Format 1 has only the first.
std::map<std::string, BudgetTerms> terms_in(const base::Json& head) {
  std::map<std::string, BudgetTerms> all;
  read_term(head.at("limits"), &BudgetTerms::limit, all);
  read_term(head.value("delta_limits", base::Json::object()), &BudgetTerms::delta_limit, all);
  read_term(head.value("per", base::Json::object()), &BudgetTerms::per, all);
  read_term(head.value("renews", base::Json::object()), &BudgetTerms::renews, all);
  return all;
}

void put_terms(base::Json& head, const std::map<std::string, BudgetTerms>& all) {
  head["limits"] = base::Json::object();
  for (const auto& [budget, terms] : all) {
    if (terms.limit) head["limits"][budget] = *terms.limit;
    if (terms.delta_limit) head["delta_limits"][budget] = *terms.delta_limit;
    if (terms.per) head["per"][budget] = *terms.per;
    if (terms.renews) head["renews"][budget] = *terms.renews;
  }
}

}  // namespace

base::Path BudgetLedger::spending_folder(const base::Path& state_folder) { return state_folder / kShardsFolder; }

base::File BudgetLedger::lock(const base::Path& state_folder) {
  base::make_state_folder(state_folder);
  return base::take_lock_file(state_folder / "budgets.lock");
}

BudgetLedger::BudgetLedger(base::Path state_folder) : state_folder_(std::move(state_folder)) {
  const base::Path path = state_folder_ / kLedgerHead;
  const auto head = base::DecodedFiles<LedgerFile>::read(path, decode_ledger_file);
  if (head) base::decode_checked(path, [&] { terms_ = terms_in(head->json); });
  has_shards_ = head && head->json.contains("shards");
  // With either part lost, budgets would be refunded or their limits raised.
  if (has_shards_ && !base::is_folder(state_folder_ / kShardsFolder))
    base::fail_damaged(path, "the folder `budgets` beside it is missing");
  if (!head && !shard_names(state_folder_).empty() && !base::exists(path))
    base::fail_damaged(state_folder_ / kShardsFolder, "`budgets.json` beside it is missing");
  // Format 1 has all the spending in this file, and that holds until the file is replaced. A release that knows no
  // other format must find a file that it refuses, or it would take every budget for unspent.
  is_migrating_ = head && !head->spending.empty();
  is_head_changed_ = !head || is_migrating_ || head->json.at("format") != base::kFormatVersion;
  if (!is_migrating_) return;
  for (const std::string& name : shard_names(state_folder_)) shards_[name].is_changed = true;
  for (const auto& [key, total] : head->spending) set_spent(key.first, key.second, total);
}

BudgetLedger::Shard& BudgetLedger::shard_named(const std::string& name) {
  const auto [shard, is_new] = shards_.try_emplace(name);
  if (!is_new || is_migrating_) return shard->second;
  const base::Path path = state_folder_ / kShardsFolder / name;
  if (const auto text = base::cached_text(path)) shard->second.spending = decode_ledger_file(path, *text).spending;
  return shard->second;
}

void BudgetLedger::set_terms(const std::string& budget, const BudgetTerms& terms) {
  terms_[budget] = terms;
  is_head_changed_ = true;
}

BudgetLedger::Spent BudgetLedger::spent(const std::string& budget, const std::string& holder) {
  const Spending& spending = shard_named(shard_of(holder)).spending;
  const auto found = spending.find({budget, holder});
  return found == spending.end() ? Spent() : found->second;
}

void BudgetLedger::set_spent(const std::string& budget, const std::string& holder, const Spent& total) {
  Shard& shard = shard_named(shard_of(holder));
  shard.spending[{budget, holder}] = total;
  shard.is_changed = true;
}

void BudgetLedger::forget(const std::string& budget, const std::string& holder) {
  Shard& shard = shard_named(shard_of(holder));
  if (shard.spending.erase({budget, holder}) > 0) shard.is_changed = true;
}

BudgetLedger::Spending BudgetLedger::all_spending() {
  for (const std::string& name : shard_names(state_folder_)) shard_named(name);
  Spending all;
  for (const auto& [name, shard] : shards_) all.insert(shard.spending.begin(), shard.spending.end());
  return all;
}

void BudgetLedger::save() {
  const auto save_head = [&] {
    base::Json json = base::new_state_json();
    put_terms(json, terms_);
    if (has_shards_) json["shards"] = kShards;
    base::replace_file(state_folder_ / kLedgerHead, base::with_checksum(json));
  };
  if (!has_shards_ && std::ranges::any_of(shards_, [](const auto& each) { return each.second.is_changed; })) {
    make_shards_folder(state_folder_);
    has_shards_ = is_head_changed_ = true;
  }
  if (is_head_changed_ && !is_migrating_) save_head();
  for (const auto& [name, shard] : shards_) {
    if (!shard.is_changed) continue;
    base::Json json = base::new_state_json();
    base::Json& spent = json["spent"] = base::Json::object();
    for (const auto& [key, total] : shard.spending)
      spent[key.first + kNameSeparator + key.second] = {total.epsilon, total.delta, total.last_charged};
    // One shard that is in place does not mean that the whole change is.
    base::write_uncommitted_file(state_folder_ / kShardsFolder / name,
                                 [&](base::File& file) { file.write(base::with_checksum(json)); });
  }
  if (is_migrating_) save_head();
  for (auto& [name, shard] : shards_) shard.is_changed = false;
  is_head_changed_ = is_migrating_ = false;
}

}  // namespace stipule::engine
