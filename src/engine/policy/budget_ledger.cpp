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

LedgerFile decode_ledger_file(const base::Path& path, const std::string& text) {
  std::string_view spent = "{}";
  LedgerFile file{base::parse_state_file(path, text, "spent", spent)};
  base::JsonCursor in(path, spent);
  for (std::string key; in.next_member(key);) {
    const std::size_t separator = key.find(kNameSeparator);
    file.spending[{key.substr(0, separator), key.substr(separator + 1)}] = in.real();
  }
  return file;
}

}  // namespace

base::File BudgetLedger::lock(const base::Path& state_folder) {
  base::make_state_folder(state_folder);
  return base::take_lock_file(state_folder / "budgets.lock");
}

BudgetLedger::BudgetLedger(base::Path state_folder) : state_folder_(std::move(state_folder)) {
  const base::Path path = state_folder_ / kLedgerHead;
  const auto head = base::DecodedFiles<LedgerFile>::read(path, decode_ledger_file);
  if (head) base::decode_checked(path, [&] { head->json.at("limits").get_to(limits_); });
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

void BudgetLedger::set_limit(const std::string& budget, double limit) {
  limits_[budget] = limit;
  is_head_changed_ = true;
}

double BudgetLedger::spent(const std::string& budget, const std::string& holder) {
  const Spending& spending = shard_named(shard_of(holder)).spending;
  const auto found = spending.find({budget, holder});
  return found == spending.end() ? 0 : found->second;
}

void BudgetLedger::set_spent(const std::string& budget, const std::string& holder, double total) {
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
    json["limits"] = limits_;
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
    for (const auto& [key, total] : shard.spending) spent[key.first + kNameSeparator + key.second] = total;
    // One shard that is in place does not mean that the whole change is.
    base::write_uncommitted_file(state_folder_ / kShardsFolder / name,
                                 [&](base::File& file) { file.write(base::with_checksum(json)); });
  }
  if (is_migrating_) save_head();
}

}  // namespace stipule::engine
