// Renders the report as one HTML page. Users' text enters it only as JSON, which the page's script shows as text.
#include <array>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "datapackage/report/report.hpp"
#include "report_page.hpp"

namespace stipule {
namespace {

// A Content-Security-Policy names the one script or style that it allows by this hash.
std::string base64_sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::array<unsigned char, 2 * digest.size()> encoded{};
  const int length = EVP_EncodeBlock(encoded.data(), digest.data(), SHA256_DIGEST_LENGTH);
  return {encoded.begin(), encoded.begin() + length};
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

}  // namespace

std::string ValidationReport::to_html() const {
  base::Json report = datapackage::report_json(*this);
  if (!title.empty()) report["title"] = title;
  for (std::size_t i = 0; i < issues.size(); ++i) {
    if (issues[i].says_not_run()) report["issues"][i]["not_run"] = true;
  }
  return fmt::format(fmt::runtime(embedded::kReportHtml), fmt::arg("style", embedded::kReportCss),
                     fmt::arg("style_hash", base64_sha256(embedded::kReportCss)),
                     fmt::arg("script", embedded::kReportJs),
                     fmt::arg("script_hash", base64_sha256(embedded::kReportJs)),
                     fmt::arg("verdict", datapackage::verdict_line(*this)), fmt::arg("report", script_safe(report)));
}

}  // namespace stipule
