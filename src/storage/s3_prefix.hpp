// Parquet beneath a prefix on S3, laid out as in a folder. One listing finds the commits, the manifests and every
// file's tag.
//
// Readers cannot be seen, so what a commit replaces is kept for a while. Commits are removed oldest first, so a writer
// that has made N + 1 and then still finds N knows that no other N + 1 has come and gone.
#pragma once

#include "storage/objects.hpp"

namespace stipule::storage {

constexpr std::chrono::seconds kGracePeriod = std::chrono::hours(1);

// The one spelling of such an address, with no slash at its end. Empty if it is not a bucket and a prefix.
std::optional<base::Path> s3_location(const std::string& address);

class S3Prefix final : public Binding {
 public:
  explicit S3Prefix(const base::Path& location);

  [[nodiscard]] std::string read_only_kind() const override { return is_single_file() ? "a single file" : ""; }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const override;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const override;
  [[nodiscard]] bool has_commit(const std::string& id) const override;
  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] std::vector<std::string> stray_files(Strays kind) const override;
  [[nodiscard]] Sweep sweep(const VacuumOptions& options) const override;

  [[nodiscard]] const std::shared_ptr<const Objects>& objects() const { return objects_; }
  [[nodiscard]] std::string url_of(std::string_view relative) const;
  [[nodiscard]] std::string commit_url(std::int64_t number) const;
  // Null if it has gone.
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const;
  // Ascending.
  [[nodiscard]] std::vector<std::int64_t> list_commits() const;
  [[nodiscard]] Sweep collect(const Listing& listing, std::chrono::seconds grace) const;

 private:
  [[nodiscard]] bool is_single_file() const { return location().extension() == ".parquet"; }
  [[nodiscard]] Listing list() const;
  void fence(const std::string& id) const;
  void remove_old_manifests(const Listing& listing, Sweep& swept) const;

  std::shared_ptr<const Objects> objects_ = std::make_shared<Objects>();
};

class S3Snapshot final : public Snapshot {
 public:
  S3Snapshot(S3Prefix binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed, Listing listing);

  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] base::Place place(const std::string& path) const override;
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& path) const override;
  [[nodiscard]] std::optional<StoredText> read_manifest(const std::string& name) const override;
  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override;

 private:
  S3Prefix binding_;
  Listing listing_;
  mutable FileIndex index_;
};

// Whether the Staging of this id made any of them, which shows its commit when the commit itself has gone.
bool has_files_of(const std::vector<DataFile>& files, const std::string& id);

}  // namespace stipule::storage
