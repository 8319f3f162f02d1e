#include "formats/spreadsheet/workbook_writer.hpp"

#include <fmt/ranges.h>

#include "base/plugins/regex.hpp"
#include "base/strings.hpp"

namespace stipule::formats {
namespace {

constexpr std::size_t kMaxSheetNameLength = 31;

std::string legal_sheet_name(std::string_view wanted, const std::string& suffix) {
  std::string name = base::to_valid_utf8(wanted);
  const auto is_illegal = [](char c) { return base::is_control(c) || base::contains(std::string_view("[]:*?/\\"), c); };
  std::ranges::replace_if(name, is_illegal, '_');
  name = shortened_to(base::trim(name).empty() ? "Sheet" : name, kMaxSheetNameLength - suffix.size()) + suffix;
  for (char* end : {&name.front(), &name.back()}) {
    if (*end == '\'') *end = '_';
  }
  return name;
}

}  // namespace

std::string WorkbookWriter::unused_name(std::string_view wanted) const {
  // Excel ignores letter case in every script, and keeps one name for itself.
  for (int attempt = 1;; ++attempt) {
    std::string name = legal_sheet_name(wanted, attempt == 1 ? "" : fmt::format(" ({})", attempt));
    const auto pattern = compile_regex(name, {.is_literal = true, .ignores_case = true});
    const auto has_it = [&](const SheetWriter& sheet) { return pattern->matches_whole(sheet.name()); };
    if (!pattern->matches_whole("History") && std::ranges::none_of(sheets_, has_it)) return name;
  }
}

SheetWriter& WorkbookWriter::add_sheet(std::string_view name, SheetPlace place) {
  if (open_sheet_ != nullptr) open_sheet_->finish();
  open_sheet_ = &*sheets_.emplace(place == SheetPlace::First ? sheets_.begin() : sheets_.end(), parts_,
                                  unused_name(name), sheets_.size() + 1);
  return *open_sheet_;
}

void WorkbookWriter::finish(const text::TextSink& sink) {
  open_sheet_->finish();
  std::vector<PartLink> links;
  std::string sheets;
  std::string filters;
  for (const SheetWriter& sheet : sheets_) {
    if (const std::string range = sheet.filter_range(); !range.empty()) {
      filters +=
          fmt::format(R"(<definedName name="_xlnm._FilterDatabase" localSheetId="{}" hidden="1">)", links.size());
      append_sheet_text(filters, fmt::format("'{}'!{}", fmt::join(base::split(sheet.name(), '\''), "''"), range));
      filters += "</definedName>";
    }
    links.push_back({"worksheet", sheet.part_name()});
    sheets += "<sheet name=\"";
    append_sheet_text(sheets, sheet.name());
    sheets += fmt::format(R"(" sheetId="{0}" r:id="rId{0}"/>)", links.size());
  }
  links.push_back({"styles", "styles.xml"});
  parts_.create("xl/styles.xml", "styles").write(parts_.styles.xml());
  parts_.create("xl/workbook.xml", "sheet.main")
      .write(fmt::format("{}<workbook {}><bookViews><workbookView/></bookViews><sheets>{}</sheets>{}</workbook>",
                         kSheetXmlDeclaration, kSheetXmlNamespaces, sheets,
                         filters.empty() ? "" : "<definedNames>" + filters + "</definedNames>"));
  parts_.add_links("xl/workbook.xml", links);
  parts_.add_links("", {{"officeDocument", "xl/workbook.xml"}});
  parts_.pack(sink);
}

}  // namespace stipule::formats
