// Renders the report as one HTML page. Users' text enters it only as JSON, which the page's script shows as text.
#include <array>

#include <openssl/sha.h>

#include "base/base64.hpp"
#include "datapackage/report/report.hpp"
#include "report_page.hpp"

namespace stipule {
namespace {

// A Content-Security-Policy names the one script or style that it allows by this hash.
std::string base64_sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return base::base64(std::string(digest.begin(), digest.end()));
}

// Escapes `<`, so that the JSON can neither end its script element nor open a comment.
std::string script_safe(const base::Json& value) {
  std::string safe;
  for (const char byte : base::compact_json(value)) {
    if (byte == '<') {
      safe += "\\u003c";
    } else {
      safe += byte;
    }
  }
  return safe;
}

// The message without the table, column and row that start it. The page says those in its own way.
std::string_view message_body(const Issue& issue) {
  std::string_view body = issue.message;
  const std::string subject = issue.table ? datapackage::qualified_name(*issue.table, issue.column) : "";
  if (subject.empty() || !body.starts_with(subject)) return body;
  body.remove_prefix(subject.size());
  const bool has_prefix = body.starts_with(": ") || body.starts_with(" row ") || body.starts_with(" line ");
  const std::size_t end = body.find(": ");
  return has_prefix && end != std::string_view::npos ? body.substr(end + 2) : std::string_view(issue.message);
}

}  // namespace

std::string ValidationReport::to_html() const {
  base::Json report = datapackage::report_json(*this);
  if (!title.empty()) report["title"] = title;
  for (std::size_t i = 0; i < issues.size(); ++i) {
    base::Json& issue = report["issues"][i];
    issue["message"] = message_body(issues[i]);
    if (issues[i].says_not_run()) issue["not_run"] = true;
  }
  const std::string script =
      fmt::format("{}{}{}", embedded::kReportWordingJs, embedded::kReportMapJs, embedded::kReportJs);
  return fmt::format(fmt::runtime(embedded::kReportHtml), fmt::arg("style", embedded::kReportCss),
                     fmt::arg("style_hash", base64_sha256(embedded::kReportCss)), fmt::arg("script", script),
                     fmt::arg("script_hash", base64_sha256(script)),
                     fmt::arg("verdict", datapackage::verdict_line(*this)), fmt::arg("report", script_safe(report)));
}

}  // namespace stipule
