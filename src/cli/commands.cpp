#include "commands.hpp"

#include <iostream>
#include <map>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <stipule/spark.hpp>

#include "name_lists.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

namespace fs = std::filesystem;

// A broken key stops no query, so the owner must not be told that the rows are withheld.
std::string validity(const std::vector<std::string>& breached, const std::vector<std::string>& broken_keys) {
  if (breached.empty()) return "valid";
  return fmt::format("NOT {} ({})", breached == broken_keys ? "VALID" : "SERVABLE", fmt::join(breached, ", "));
}

void warn(const ContractInfo& info) {
  for (const Diagnostic& warning : info.warnings) std::cerr << warning.to_text() << '\n';
}

void refuse_overwriting(const std::string& flag, const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(output, input, absent)) misuse(fmt::format("{} would overwrite `{}`", flag, input));
  }
}

int compile_or_register(Engine& engine, const Arguments& arguments) {
  refuse_overwriting("--out", arguments.out, {arguments.subject, arguments.input});
  const Document document = Document::from_file(arguments.subject);
  if (!arguments.compiled.empty() && !arguments.types.empty()) misuse("--type goes with --schema, not --compiled");
  const Compiled compiled = arguments.compiled.empty() ? engine.compile(document, input_of(arguments))
                                                       : Compiled::load(document, arguments.compiled);
  const bool registers = arguments.command == "register";
  const Registration done =
      registers ? engine.register_contract(compiled, arguments.registration) : Registration{compiled.info()};
  const auto script = arguments.dialect.empty() ? std::nullopt : std::optional(spark::compile(engine, compiled));
  if (!arguments.out.empty()) compiled.save(arguments.out);
  const ContractInfo& info = done.contract;
  warn(info);
  if (script) {
    say("{}", arguments.json ? to_json(*script) : to_text(*script));
  } else if (arguments.json) {
    say("{}", to_json(done));
  } else {
    say("{} {} v{} ({})", registers ? "registered" : "compiled", info.name, info.version,
        info.compilation_hash.substr(0, 16));
    for (const std::string& child : done.recompiled) say("recompiled {}", child);
  }
  print_registration(done);
  return 0;
}

int write(Engine& engine, const Arguments& arguments) {
  if ((arguments.write.on_violation == OnWriteViolation::Exclude) == arguments.excluded.empty()) {
    misuse("--on-violation exclude and --excluded FILE go together: the rows set aside are written to that file");
  }
  refuse_overwriting("--excluded", arguments.excluded, {arguments.subject, arguments.input});
  Progress progress("writing");
  WriteOptions options = arguments.write;
  options.control.progress = progress.callback();
  const Input input = input_of(arguments);
  std::error_code absent;
  const bool is_file = fs::is_regular_file(arguments.subject, absent);
  Writer writer = is_file ? engine.begin_write(Document::from_file(arguments.subject), input, options)
                          : engine.begin_write(arguments.subject, options);
  if (is_file) warn(writer.contract());
  Part part = writer.write_part(input);
  // Before the commit: if they cannot be saved, nothing is written, and no row is lost.
  if (const auto old =
          part.excluded ? part.excluded->save_keeping_old(Format::Parquet, arguments.excluded) : std::nullopt)
    note(fmt::format("the earlier `{}` is now `{}`", arguments.excluded, old->string()));
  const WriteReport report = writer.finish();
  progress.finish();

  if (arguments.json) {
    say("{}", to_json(report));
  } else {
    say("wrote {} rows to {} ({} files): {}", report.rows_written, report.verdict.contract, report.files.size(),
        validity(report.verdict.breached, report.verdict.broken_keys));
    if (report.rows_replaced) say("  replaced {}", rows_text(*report.rows_replaced));
    if (report.rows_replaced > 0 && !options.keeps_rows()) say("  `stipule restore` undoes this write");
    for (const auto& [rule, count] : report.verdict.failures) {
      if (count > 0) say("  {}: {} rows fail", rule, count);
    }
    if (report.rows_excluded > 0) {
      say("set aside {} in {}", rows_text(report.rows_excluded), arguments.excluded);
      for (const auto& [rule, count] : report.violations) say("  {}: {}", rule, rows_text(count));
    }
  }
  for (const std::string& text : report.notes) note(text);
  print_widened(report.widened);
  return report.verdict.valid ? 0 : 1;
}

int validate(Engine& engine, const Arguments& arguments) {
  Progress progress("validating");
  const Verdict verdict = engine.validate(arguments.subject, {.progress = progress.callback()});
  progress.finish();
  say("{}", to_json(verdict));
  return verdict.valid ? 0 : 1;
}

int query(Engine& engine, const Arguments& arguments) {
  const Caller caller = caller_of(arguments.caller);
  if (arguments.explain) {
    std::cout << engine.explain(arguments.subject, caller, arguments.query);
    return 0;
  }
  const Format format = result_format(arguments);
  Progress progress("querying");
  QueryOptions options = arguments.query;
  options.control.progress = progress.callback();
  if (arguments.sign) options.signer = engine.signer();
  if (arguments.signer) options.signer = socket_signer(*arguments.signer);
  if (!options.signer && !arguments.signature.empty()) misuse("--signature needs --sign or --signer");
  if (!arguments.out.empty() && !arguments.signature.empty() &&
      fs::weakly_canonical(arguments.out) == fs::weakly_canonical(arguments.signature))
    misuse("--signature would overwrite the result");
  options.signed_format = format;
  const Query answer = engine.query(arguments.subject, caller, options);
  if (!arguments.signature.empty()) answer.save_signature(arguments.signature);
  print_rows(answer.rows(), format, arguments, progress);
  if (options.envelope || (options.signer && arguments.signature.empty())) {
    std::cerr << to_json(answer.envelope()) << '\n';
  } else {
    std::ranges::for_each(answer.contracts(), print_notes);
  }
  return 0;
}

int describe(Engine& engine, const Arguments& arguments) {
  const Description description = engine.describe(arguments.subject, caller_of(arguments.caller));
  if (arguments.json) {
    say("{}", to_json(description));
    return 0;
  }
  if (!description.description.empty()) say("# {}", one_line(description.description));
  for (const Column& column : description.columns) {
    say("{:<24} {}{}", one_line(column.name), column.arrow_type,
        column.description.empty() ? "" : "  # " + one_line(column.description));
  }
  return 0;
}

std::string state_text(const Listing& listing) {
  if (listing.state == DataState::NoData) return "no data";
  if (!listing.written_at) {
    return fmt::format("{} ({})", listing.state == DataState::Stale ? "STALE" : "UNREADABLE", one_line(listing.cause));
  }
  const std::string rows =
      fmt::format("{} rows, {}", listing.row_count, validity(listing.breached, listing.broken_keys));
  return listing.breached.empty() ? fmt::format("{}, written {:%Y-%m-%d %H:%M}", rows, *listing.written_at) : rows;
}

int list(Engine& engine, const Arguments& arguments) {
  const std::vector<Listing> listings = engine.list();
  if (arguments.json) {
    say("{}", to_json(listings));
    return 0;
  }
  for (const Listing& listing : listings) {
    const std::string shared =
        listing.shared_with.empty() ? "" : fmt::format("  shared with {}", fmt::join(listing.shared_with, ", "));
    const std::string advice = listing.compaction.empty()
                                   ? ""
                                   : fmt::format("  (compact would help: {})", fmt::join(listing.compaction, "; "));
    say("{:<28} v{:<4} owner {:<10} {}{}", listing.name, listing.version, one_line(listing.owner.value_or("-")),
        state_text(listing), shared + one_line(advice));
    for (const std::string& text : listing.notes) note(one_line(listing.name + ": " + text));
  }
  return 0;
}

int verify_audit(Engine& engine, const Arguments& arguments) {
  const AuditCheck check = engine.verify_audit(arguments.head);
  if (arguments.json) {
    say("{}", to_json(check));
  } else if (!check.intact) {
    say("the audit log is BROKEN: {}", check.fault);
  } else if (check.entries == 0) {
    say("the audit log is empty: there was nothing to check");
  } else {
    say("the audit log is intact: {} entries, head {}", check.entries, check.head);
  }
  return check.intact ? 0 : 1;
}

}  // namespace

void print_notes(const Resolution& resolution) {
  if (!resolution.shapes.empty())
    note(fmt::format("`{}` is shaped by {}", resolution.contract, fmt::join(resolution.shapes, ", ")));
  if (!resolution.annotations.empty()) {
    note(fmt::format("`{}` guarantees not met: {}", resolution.contract, fmt::join(resolution.annotations, ", ")));
  }
  std::vector<std::string> parts;
  for (const auto& [rule, count] : resolution.excluded) parts.push_back(fmt::format("{} ({})", rule, rows_text(count)));
  if (!parts.empty())
    note(fmt::format("`{}` left out rows that break its rules: {}", resolution.contract, fmt::join(parts, ", ")));
}

void print_widened(const std::vector<std::string>& changes) {
  for (const std::string& change : changes) note("this may widen access: " + change);
}

void print_registration(const Registration& registration) {
  std::ranges::for_each(registration.notes, note);
  print_widened(registration.widened);
  for (const std::string& child : registration.stale_children)
    note(fmt::format("`{}` is not served until it is registered again", child));
}

Input input_of(const Arguments& arguments) {
  FileOptions options{.blank_rows = arguments.blank_rows, .csv = arguments.csv};
  for (const std::string& pair : arguments.types) {
    const std::size_t equals = pair.rfind('=');
    if (equals == std::string::npos) misuse(fmt::format("--type takes COLUMN=TYPE, not `{}`", pair));
    if (!options.types.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      misuse(fmt::format("--type is given twice for `{}`", pair.substr(0, equals)));
    }
  }
  return Input::from_file(arguments.input, options);
}

Caller caller_of(const CallerArguments& given) {
  Caller caller = given.file ? Caller::from_file(*given.file) : Caller{.id = "cli"};
  caller.id = given.id.value_or(caller.id);
  caller.tenant = given.tenant.value_or(caller.tenant);
  caller.purpose = given.purpose.value_or(caller.purpose);
  caller.tier = given.tier.value_or(caller.tier);
  caller.classification = given.classification.value_or(caller.classification);
  caller.clearance = given.clearance.value_or(caller.clearance);
  if (given.now) caller.now = parse_time(*given.now);
  if (!given.roles.empty()) caller.roles.clear();
  for (const std::string& text : given.roles)
    std::ranges::move(names_in("--role", text), std::back_inserter(caller.roles));
  return caller;
}

int run_command(const Arguments& arguments) {
  static const std::map<std::string, int (*)(Engine&, const Arguments&)> kCommands = {{"register", compile_or_register},
                                                                                      {"compile", compile_or_register},
                                                                                      {"write", write},
                                                                                      {"validate", validate},
                                                                                      {"query", query},
                                                                                      {"describe", describe},
                                                                                      {"list", list},
                                                                                      {"publish", publish},
                                                                                      {"delete", delete_rows},
                                                                                      {"compact", compact},
                                                                                      {"vacuum", vacuum},
                                                                                      {"history", history},
                                                                                      {"restore", restore},
                                                                                      {"unregister", unregister},
                                                                                      {"show", show},
                                                                                      {"budget", budget},
                                                                                      {"function", function},
                                                                                      {"key", key},
                                                                                      {"check", check},
                                                                                      {"import", import_source},
                                                                                      {"export", export_view},
                                                                                      {"diff", diff},
                                                                                      {"audit", verify_audit}};
  require_one_name("--owner", arguments.owner);
  require_one_name("--owner", arguments.import.owner);
  if (arguments.command == "token") require_one_name("--tenant", arguments.caller.tenant.value_or(""));
  if (arguments.command == "package") return run_package_command(arguments);
  if (arguments.command == "token") return token(arguments);
  if (arguments.command == "serve" || arguments.command == "mcp") return start_server(arguments);
  if (arguments.command == "verify") return verify(arguments);
  Engine engine(arguments.root, arguments.engine);
  int (*const command)(Engine&, const Arguments&) = kCommands.at(arguments.command);
  return command(engine, arguments);
}

}  // namespace stipule::cli
