#include "base/file_cache.hpp"

#include <thread>

#include "base/json.hpp"
#include "base/json_cursor.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

void wait_until_settled(const Path& path) {
  while (!base::shows_later_changes(path, base::file_identity(path).value()))
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

TEST(FileCache, SeesAChangeThatKeepsTheSizeAndTheModificationTime) {
  const Scratch scratch;
  const Path path = write_text(scratch / "state", "000");
  const auto modified = std::filesystem::last_write_time(path);
  for (int round = 100; round < 400; ++round) {
    const bool is_settled = round % 100 == 0;
    if (is_settled) wait_until_settled(path);
    const auto before = base::cached_text(path);
    if (is_settled) {
      EXPECT_EQ(base::cached_text(path).get(), before.get());
    }
    write_text(path, std::to_string(round));
    std::filesystem::last_write_time(path, modified);
    ASSERT_EQ(*base::cached_text(path), std::to_string(round));
  }
  std::filesystem::remove(path);
  EXPECT_EQ(base::cached_text(path), nullptr);
}

TEST(FileCache, SeesEachChangeToAFolder) {
  const Scratch scratch;
  const Path folder = scratch / "live";
  EXPECT_EQ(base::cached_listing(folder)->names, Lines());
  write_text(folder / "a", "live");
  write_text(scratch / "draft/a", "next");
  base::make_link("a", scratch / "draft/b");
  wait_until_settled(scratch / "draft");
  EXPECT_EQ(base::cached_listing(folder).get(), base::cached_listing(folder).get());
  EXPECT_EQ(*base::cached_text(folder / "a"), "live");

  base::exchange_paths(scratch / "draft", folder);
  EXPECT_EQ(*base::cached_text(folder / "a"), "next");
  EXPECT_EQ(base::cached_listing(folder)->links, Lines{"b"});
  base::remove_file(folder / "a");
  EXPECT_EQ(base::cached_listing(folder)->names, Lines{"b"});
}

TEST(FileCache, KeepsNothingOfAFileSystemThatMayNotShowChanges) {
  EXPECT_FALSE(base::shows_later_changes("/proc", base::file_identity("/proc").value()));
}

TEST(JsonCursor, ReadsBackWhatWasWritten) {
  const Path path = "state";
  const Lines texts = {"", "\\", "\\\\\"", "\"]},", "a\nb\x1f", "é💥"};
  base::Json written;
  for (const std::string& text : texts) written[text] = base::Json::array({text, -7, {{text, {text}}}, nullptr, 0.1});
  for (const std::string& json : {base::compact_json(written), base::indented_json(written)}) {
    base::JsonCursor in(path, json);
    Lines names;
    for (std::string name; in.next_member(name); names.push_back(name)) {
      EXPECT_TRUE(in.next_element() && in.text() == name);
      EXPECT_TRUE(in.next_element() && in.integer() == -7);
      EXPECT_TRUE(in.next_element() && base::Json::parse(in.skip()) == written[name][2]);
      EXPECT_TRUE(in.next_element() && in.take_null());
      EXPECT_TRUE(in.next_element() && in.real() == 0.1 && !in.next_element());
    }
    EXPECT_EQ(names, texts);
  }
}

TEST(JsonCursor, AStateFileThatIsCutShortIsDamaged) {
  const std::string text = base::with_checksum(base::new_state_json(), {R"({"path":"a\"b"})", "[1,2]"});
  std::string_view files;
  EXPECT_FALSE(base::parse_state_file("state", text, "files", files).contains("files"));
  EXPECT_EQ(base::Json::parse(files).size(), 2);
  for (std::size_t size = 0; size < text.size(); ++size) {
    EXPECT_TRUE(fails_with(ErrorKind::Invalid, "is damaged",
                           [&] { base::parse_state_file("state", text.substr(0, size), "files", files); }));
  }
}

}  // namespace
}  // namespace stipule::test
