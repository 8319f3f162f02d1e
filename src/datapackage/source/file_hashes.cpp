#include "base/hash.hpp"
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/validate.hpp"

namespace stipule::datapackage {
namespace {

// Of a resource's files as they are stored, end to end.
struct FileFacts {
  std::string hash;  // As a descriptor writes it; empty for an unknown algorithm.
  std::int64_t bytes = 0;
};

std::string algorithm_of(const std::string& hash) {
  return base::contains(hash, ':') ? base::lower(hash.substr(0, hash.find(':'))) : "md5";
}

FileFacts measure_files(const Store& store, const Names& paths, const std::string& algorithm) {
  FileFacts facts;
  std::optional<base::Digest> digest = base::Digest::named(algorithm);
  for (const std::string& path : paths) {
    text::for_each_block(*store.open(path), [&](std::string_view block) {
      facts.bytes += std::ssize(block);
      if (digest) digest->add(block);
    });
  }
  if (digest) facts.hash = (algorithm == "md5" ? "" : algorithm + ":") + digest->hex();
  return facts;
}

}  // namespace

bool are_own_files(const Store& store, const Names& paths) {
  const auto is_own = [&](const std::string& path) { return path_fault(store, path).empty() && store.has(path); };
  return !paths.empty() && std::ranges::all_of(paths, is_own);
}

void refresh_hash(const Store& store, const Names& paths, Json& entry) {
  const std::string stated = text_member(entry, "hash");
  const bool is_known = !stated.empty() && base::Digest::named(algorithm_of(stated));
  const FileFacts facts = measure_files(store, paths, is_known ? algorithm_of(stated) : "sha256");
  entry.update({{"bytes", facts.bytes}, {"hash", facts.hash}});
}

void check_hash(const Model& model, const Resource& resource, const Notes& notes) {
  const Keys keys(resource.described, notes);
  const std::string hash = base::lower(keys.text("hash").value_or(""));
  const auto bytes = keys.count("bytes");
  if ((hash.empty() && !bytes) || resource.availability == Availability::Absent) return;
  const auto is_fetched = [&](const std::string& path) { return model.store->fetches(path); };
  const bool is_remote = resource.availability == Availability::Present && resource.folder.empty() &&
                         std::ranges::any_of(resource.paths, is_fetched);
  if (!is_remote && !are_own_files(*model.store, resource.paths)) {
    if (resource.availability == Availability::Present)
      notes.not_checked("`hash` and `bytes`, since it is no file of its own");
    return;
  }
  const FileFacts facts = measure_files(*model.store, resource.paths, hash.empty() ? "" : algorithm_of(hash));
  const auto report = [&](const std::string& message, const Scalar& stated, const Scalar& found) {
    notes.add(Severity::Error, "structural.hash", message,
              "if the file is right, refresh it with `stipule package infer --update`",
              {{"path", model.store->shown(resource.paths[0])}, {"expected", stated}, {"actual", found}});
  };
  if (!hash.empty() && facts.hash.empty()) {
    notes.not_checked(fmt::format("`hash`, since {} is no known algorithm", shown(algorithm_of(hash))));
  } else if (!hash.empty() && !base::is_any_of(hash, facts.hash, "md5:" + facts.hash)) {
    report(fmt::format("its hash is {}, and the descriptor says {}", shown(facts.hash), shown(hash)), hash, facts.hash);
  }
  if (bytes && *bytes != facts.bytes)
    report(fmt::format("it has {}, and the descriptor says {}", base::counted(facts.bytes, "byte"), *bytes), *bytes,
           facts.bytes);
}

}  // namespace stipule::datapackage
