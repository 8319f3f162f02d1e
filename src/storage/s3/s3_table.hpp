// A table under a prefix on S3, laid out as in a local folder. One listing finds the commits, the manifests and every
// file's ETag.
//
// Readers cannot pin files, so one that misses a file looks for it in the history, which keeps it for at least an hour.
// Commits are removed oldest first, so a writer that has created N + 1 and then still finds N knows that no other N + 1
// was created and removed before it.
#pragma once

#include "storage/native_table.hpp"

namespace stipule::storage {

constexpr std::chrono::seconds kGracePeriod = std::chrono::hours(1);

constexpr std::string_view kCommitsPrefix = "_peql/commits/";
constexpr std::string_view kHistoryPrefix = "_peql/history/";
constexpr std::string_view kManifestsPrefix = "_peql/manifests/";

class S3Table final : public NativeTable {
 public:
  explicit S3Table(io::Uri uri, std::optional<std::int64_t> as_of = {}) : NativeTable(std::move(uri), as_of) {}

  [[nodiscard]] const io::Uri& uri() const { return location().uri; }

  [[nodiscard]] bool is_single_file() const override { return uri().path.ends_with(".parquet"); }
  [[nodiscard]] std::shared_ptr<const Snapshot> open_snapshot() const override;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const override;
  [[nodiscard]] bool confirm_commit(const std::string& id) const override;
  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] std::vector<std::string> stray_files(StrayFileKind kind) const override;
  [[nodiscard]] GcResult vacuum(const VacuumOptions& options) const override;

  [[nodiscard]] std::string url_of(std::string_view relative) const;
  [[nodiscard]] std::string history_url(std::string_view relative) const;
  [[nodiscard]] std::string commit_url(std::int64_t number) const;
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const override;
  // Returns the commit numbers in ascending order.
  [[nodiscard]] std::vector<std::int64_t> list_commits() const;
  // Archives replaced files, and removes what has left the history once its grace period is over.
  void collect_garbage(const io::ObjectListing& listing) const;

 private:
  [[nodiscard]] io::ObjectListing list() const;
  [[nodiscard]] CommitLog commit_log() const override;
  // `state` must be a listing of the state folder.
  [[nodiscard]] CommitLog commit_log(const io::ObjectListing& state) const;
  // Returns the Parquet files in the listing. It throws if a table format manages the prefix.
  [[nodiscard]] std::vector<ListedFile> data_files(const io::ObjectListing& listing, const Commit* commit) const;
  void refuse_table_format_above() const;
  // Applies the prefix's external changes to the commit. It returns null if a newer commit exists.
  [[nodiscard]] std::shared_ptr<const Commit> with_listed_changes(const Commit& commit,
                                                                  const io::ObjectListing& listing) const;
  [[nodiscard]] std::shared_ptr<const Snapshot> newest_snapshot() const;
  void fence(const std::string& id) const;
  [[nodiscard]] GcResult run_collection(const io::ObjectListing& listing, const CommitLog& log,
                                        std::chrono::seconds grace) const;
  void archive(const io::ObjectListing& listing, std::int64_t number, bool stays_in_history, GcResult& gc) const;
  void remove_abandoned_uploads(const io::ObjectListing& listing, GcResult& gc) const;
  void remove_old_manifests(const io::ObjectListing& listing, GcResult& gc) const;
};

class S3Snapshot final : public Snapshot {
 public:
  S3Snapshot(S3Table table, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
             io::ObjectListing listing);

  [[nodiscard]] const io::ObjectListing& listing() const { return listing_; }
  [[nodiscard]] base::FileLocation locate(const std::string& path) const override;
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& path) const override;
  [[nodiscard]] std::optional<FileContents> read_manifest(const std::string& name) const override;
  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override;

 private:
  // Returns the file's URL, in the table or in its history. It is empty if the file is lost.
  [[nodiscard]] std::string url_of(const std::string& path) const;

  S3Table table_;
  io::ObjectListing listing_;
  std::map<std::string, const DataFile*> by_path_;
  std::set<std::string> archived_;
  mutable io::ObjectInfoCache info_cache_;
};

}  // namespace stipule::storage
