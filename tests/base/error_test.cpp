// Error codes, redaction, and an error's form between processes.
#include <set>

#include "base/fail.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

std::vector<ErrorCode> every_code() {
  std::vector<ErrorCode> codes;
  for (int i = 0; i <= static_cast<int>(ErrorCode::Signing); ++i) codes.push_back(static_cast<ErrorCode>(i));
  return codes;
}

ErrorDetails full_details() {
  return {.contract = "orders",
          .rule = "positive",
          .violations = {{"positive", 3}},
          .diagnostics = {{"Syntax", "own", "no", "try", "a.yaml", 2, 5, 4, "expr: (", true}},
          .audience = ErrorAudience::Caller,
          .operator_detail = "data/part-1.parquet",
          .database_class = "Binder"};
}

TEST(Errors, AnErrorOfAnyCodeIsWithheldFromACallerByDefault) {
  for (const ErrorCode code : every_code()) {
    const Error told = Error(code, "secret", {.contract = "secret", .violations = {{"secret", 1}}}).redacted();
    EXPECT_EQ(told.kind(), ErrorKind::Io);
    EXPECT_EQ(told.serialize().find("secret"), std::string::npos) << to_string(code);
  }
}

TEST(Errors, ACallersErrorLosesOnlyTheOperatorsDetail) {
  ErrorDetails details = full_details();
  const Error told = Error(ErrorCode::Violated, "no", details).redacted();
  details.operator_detail = "";
  EXPECT_EQ(told.serialize(), Error(ErrorCode::Violated, "no", details).serialize());
}

TEST(Errors, AnErrorCrossesAProcessBoundaryWhole) {
  for (const ErrorCode code : every_code()) {
    const Error back = Error::deserialize(Error(code, "not UTF-8: \xff", full_details()).serialize());
    EXPECT_EQ(back.code(), code);
    EXPECT_STREQ(back.what(), "not UTF-8: \xff");
    EXPECT_EQ(back.contract() + back.rule() + back.details().database_class, "orderspositiveBinder");
    EXPECT_EQ(back.violations().at(0).rows, 3);
    EXPECT_EQ(back.diagnostics().at(0).to_text(), full_details().diagnostics[0].to_text());
    EXPECT_EQ(back.details().audience, ErrorAudience::Caller);
    EXPECT_EQ(back.details().operator_detail, "data/part-1.parquet");
  }
}

TEST(Errors, BytesThatAreCutShortAreNoError) {
  const std::string bytes = Error(ErrorCode::Denied, "no", full_details()).serialize();
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(fails_with(ErrorKind::Io, "cannot be read", [&] { Error::deserialize(bytes.substr(0, size)); }));
}

TEST(Errors, EachCodeHasTheKindOfItsName) {
  std::set<std::string_view> invalid;
  for (const ErrorCode code : every_code()) {
    const ErrorKind kind = Error(code, "").kind();
    EXPECT_EQ(parse_error_code(to_string(code)), code);
    EXPECT_EQ(Error(kind, "").kind(), kind);
    if (to_string(kind) != to_string(code)) invalid.insert(to_string(code));
    EXPECT_EQ(kind == ErrorKind::Invalid, invalid.contains(to_string(code)));
  }
  EXPECT_EQ(invalid, (std::set<std::string_view>{"InvalidCaller", "InvalidInput", "InvalidRequest", "InvalidState",
                                                 "OutOfRange"}));
}

}  // namespace
}  // namespace stipule::test
