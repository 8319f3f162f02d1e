// Checks and refreshes a resource's `hash` and `bytes`.
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/validate.hpp"

namespace stipule::datapackage {
namespace {

// The hash and size of a resource's stored files, concatenated.
struct FileChecksum {
  std::string hash;  // In a descriptor's form; empty for an unknown algorithm.
  std::int64_t bytes = 0;
};

std::string algorithm_of(const std::string& hash) {
  return base::contains(hash, ':') ? base::lower(hash.substr(0, hash.find(':'))) : "md5";
}

FileChecksum checksum_files(const Store& store, const Names& paths, const std::string& algorithm) {
  FileChecksum checksum;
  std::optional<base::Digest> digest = base::Digest::for_algorithm(algorithm);
  for (const std::string& path : paths) {
    text::for_each_block(*store.open(path), [&](std::string_view block) {
      checksum.bytes += std::ssize(block);
      if (digest) digest->add(block);
    });
  }
  if (digest) checksum.hash = (algorithm == "md5" ? "" : algorithm + ":") + digest->hex();
  return checksum;
}

}  // namespace

bool are_package_files(const Store& store, const Names& paths) {
  const auto is_package_file = [&](const std::string& path) {
    return unsafe_path_reason(store, path).empty() && store.has(path);
  };
  return !paths.empty() && std::ranges::all_of(paths, is_package_file);
}

void refresh_hash(const Store& store, const Names& paths, Json& entry) {
  const std::string declared = text_member(entry, "hash");
  const bool is_known = !declared.empty() && base::Digest::for_algorithm(algorithm_of(declared));
  const FileChecksum checksum = checksum_files(store, paths, is_known ? algorithm_of(declared) : "sha256");
  entry.update({{"bytes", checksum.bytes}, {"hash", checksum.hash}});
}

void check_hash(const PackageModel& model, const Resource& resource, const IssueReporter& reporter) {
  const PropertyReader properties(resource.descriptor, reporter);
  const std::string hash = base::lower(properties.text("hash").value_or(""));
  const auto bytes = properties.count("bytes");
  if ((hash.empty() && !bytes) || resource.availability == Availability::Absent) return;
  const auto is_fetched = [&](const std::string& path) { return model.store->fetches(path); };
  const bool is_remote = resource.availability == Availability::Present && resource.folder.empty() &&
                         std::ranges::any_of(resource.paths, is_fetched);
  if (!is_remote && !are_package_files(*model.store, resource.paths)) {
    if (resource.availability == Availability::Present)
      reporter.not_checked("`hash` and `bytes`, since it is no file of its own");
    return;
  }
  const FileChecksum checksum = checksum_files(*model.store, resource.paths, hash.empty() ? "" : algorithm_of(hash));
  const auto report = [&](const std::string& message, const Scalar& declared, const Scalar& found) {
    reporter.add(Severity::Error, "structural.hash", message,
                 "if the file is right, refresh it with `stipule package infer --update`",
                 {{"path", model.store->display_path(resource.paths[0])}, {"expected", declared}, {"actual", found}});
  };
  if (!hash.empty() && checksum.hash.empty()) {
    reporter.not_checked(fmt::format("`hash`, since {} is no known algorithm", backquoted(algorithm_of(hash))));
  } else if (!hash.empty() && !base::is_any_of(hash, checksum.hash, "md5:" + checksum.hash)) {
    report(fmt::format("its hash is {}, and the descriptor says {}", backquoted(checksum.hash), backquoted(hash)), hash,
           checksum.hash);
  }
  if (bytes && *bytes != checksum.bytes)
    report(fmt::format("it has {}, and the descriptor says {}", base::pluralize(checksum.bytes, "byte"), *bytes),
           *bytes, checksum.bytes);
}

}  // namespace stipule::datapackage
