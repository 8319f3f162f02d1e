// Parquet beneath a prefix on S3, laid out as in a folder. One listing finds the commits, the manifests and every
// file's tag.
//
// Readers cannot be seen, so one that misses a file looks for it in the history, which keeps it for at least an hour.
// Commits are removed oldest first, so a writer that has made N + 1 and then still finds N knows that no other N + 1
// has come and gone.
#pragma once

#include "storage/native_table.hpp"

namespace stipule::storage {

constexpr std::chrono::seconds kGracePeriod = std::chrono::hours(1);

constexpr std::string_view kCommits = "_peql/commits/";
constexpr std::string_view kHistory = "_peql/history/";
constexpr std::string_view kManifests = "_peql/manifests/";

// The one spelling of such an address, with no slash at its end. Empty if it is not a bucket and a prefix.
std::optional<base::Path> s3_location(const std::string& address);

class S3Prefix final : public NativeTable {
 public:
  explicit S3Prefix(const base::Path& location, std::optional<std::int64_t> as_of = {})
      : NativeTable(location, as_of) {}

  [[nodiscard]] bool is_single_file() const override { return location().extension() == ".parquet"; }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const override;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const override;
  [[nodiscard]] bool has_commit(const std::string& id) const override;
  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] std::vector<std::string> stray_files(Strays kind) const override;
  [[nodiscard]] Sweep sweep(const VacuumOptions& options) const override;

  [[nodiscard]] std::string url_of(std::string_view relative) const;
  [[nodiscard]] std::string history_url(std::string_view relative) const;
  [[nodiscard]] std::string commit_url(std::int64_t number) const;
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const override;
  // Ascending.
  [[nodiscard]] std::vector<std::int64_t> list_commits() const;
  // Archives replaced files. Removes what has left the history, once no reader can still need it.
  void collect_garbage(const Listing& listing) const;

 private:
  [[nodiscard]] Listing list() const;
  [[nodiscard]] CommitLog commit_log() const override;
  // `state` is the listing of the state folder.
  [[nodiscard]] CommitLog commit_log(const Listing& state) const;
  // The Parquet files. It refuses a prefix that a table format manages.
  [[nodiscard]] std::vector<ListedFile> data_files(const Listing& listing, const Commit* known) const;
  void refuse_table_format_above() const;
  // Null if another commit has followed.
  [[nodiscard]] std::shared_ptr<const Commit> as_listed(const Commit& commit, const Listing& listing) const;
  [[nodiscard]] std::shared_ptr<const Snapshot> newest_snapshot() const;
  void fence(const std::string& id) const;
  [[nodiscard]] Sweep collect(const Listing& listing, const CommitLog& log, std::chrono::seconds grace) const;
  void archive(const Listing& listing, std::int64_t number, bool is_kept, Sweep& swept) const;
  void remove_leftovers(const Listing& listing, Sweep& swept) const;
  void remove_old_manifests(const Listing& listing, Sweep& swept) const;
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
  // Where the file lies; empty if it is nowhere.
  [[nodiscard]] std::string url_of(const std::string& path) const;

  S3Prefix binding_;
  Listing listing_;
  std::map<std::string, const DataFile*> by_path_;
  std::set<std::string> archived_;
  mutable FileIndex index_;
};

}  // namespace stipule::storage
