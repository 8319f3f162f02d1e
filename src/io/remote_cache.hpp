// Caches of remote files in temporary files, so that reading the same bytes again costs no request.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "io/remote_origin.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::io {

// A background download of a whole file, which can be read as it arrives. It stays a bounded distance ahead of its
// readers, and destroying it stops the transfer.
class Download : public std::enable_shared_from_this<Download> {
 public:
  Download(std::shared_ptr<const RemoteOrigin> origin, RemoteFile file, std::shared_ptr<const ScratchFolder> scratch);

  text::ByteStreamPtr open();
  // Waits for the download to finish, and returns the path of the local copy.
  const base::Path& wait_for_file();
  [[nodiscard]] bool has_failed();

 private:
  class CopyReader;
  void fetch(const RemoteOrigin& origin, base::File copy, const std::stop_token& stop);
  // Returns once that many bytes have arrived, or the download has ended.
  void wait_for(std::int64_t bytes);

  RemoteFile file_;
  std::shared_ptr<const ScratchFolder> scratch_;
  base::Path path_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::int64_t bytes_ = 0;
  std::int64_t requested_bytes_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

// A cache of fixed-size blocks of any number of remote files, for range reads.
class BlockCache {
 public:
  explicit BlockCache(std::shared_ptr<const ScratchFolder> scratch);
  // The range must lie inside the file.
  void read(const RemoteOrigin& origin, const RemoteFile& file, char* buffer, std::int64_t offset, std::int64_t count);

 private:
  std::optional<std::int64_t> cache_offset(const RemoteFile& file, std::int64_t block);
  void fetch(const RemoteOrigin& origin, const RemoteFile& file, std::int64_t first, std::int64_t last);

  std::shared_ptr<const ScratchFolder> scratch_;
  base::File writer_;
  base::File reader_;
  std::mutex mutex_;
  std::map<std::string, std::map<std::int64_t, std::int64_t>> cache_offsets_;
};

}  // namespace stipule::io
