// What has been fetched of remote files, kept in temporary files so that reading it again costs no request.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "io/remote_origin.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::io {

// A whole file, which is read while it arrives, and is fetched only so far ahead. Letting it go stops the transfer.
class Download : public std::enable_shared_from_this<Download> {
 public:
  Download(std::shared_ptr<const Site> site, RemoteFile file, std::shared_ptr<const Scratch> scratch);

  text::StreamPtr open();
  // Waits for its end.
  const base::Path& whole();
  [[nodiscard]] bool has_failed();

 private:
  class Reader;
  void fetch(const Site& site, base::File copy, const std::stop_token& stop);
  // Returns once that many bytes are there, or all of them.
  void wait_for(std::int64_t bytes);

  RemoteFile file_;
  std::shared_ptr<const Scratch> scratch_;
  base::Path path_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::int64_t bytes_ = 0;
  std::int64_t wanted_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

// The blocks that have been asked for, of any number of files.
class Blocks {
 public:
  explicit Blocks(std::shared_ptr<const Scratch> scratch);
  // The range must lie inside the file.
  void read(const Site& site, const RemoteFile& file, char* buffer, std::int64_t offset, std::int64_t count);

 private:
  std::optional<std::int64_t> place_of(const RemoteFile& file, std::int64_t block);
  void fetch(const Site& site, const RemoteFile& file, std::int64_t first, std::int64_t last);

  std::shared_ptr<const Scratch> scratch_;
  base::File writer_;
  base::File reader_;
  std::mutex mutex_;
  std::map<std::string, std::map<std::int64_t, std::int64_t>> places_;
};

}  // namespace stipule::io
