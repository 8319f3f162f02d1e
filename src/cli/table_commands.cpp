// The commands that change or check a table's rows: write, validate and delete.
#include "commands.hpp"
#include "name_lists.hpp"
#include "output.hpp"
#include "progress_bar.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

struct WriteArguments {
  std::string name_or_file;
  InputArguments input;
  WriteOptions options;
  std::string excluded_file;
};

void print_write_summary(const WriteReport& report, const WriteArguments& arguments) {
  print_line("wrote {} rows to {} ({} files): {}", report.rows_written, report.verdict.contract, report.files.size(),
             validity_text(report.verdict.breached, report.verdict.broken_keys));
  if (report.rows_replaced) print_line("  replaced {}", rows_text(*report.rows_replaced));
  if (report.rows_replaced > 0 && !arguments.options.keeps_rows()) print_line("  `stipule restore` undoes this write");
  for (const auto& [rule, count] : report.verdict.failures) {
    if (count > 0) print_line("  {}: {} rows fail", rule, count);
  }
  if (report.rows_excluded > 0) {
    print_line("set aside {} in {}", rows_text(report.rows_excluded), arguments.excluded_file);
    for (const auto& [rule, count] : report.violations) print_line("  {}: {}", rule, rows_text(count));
  }
}

Format format_for_excluded(const std::string& path) {
  // A table for people cannot be read back.
  if (const auto format = format_of_file(path); format && format != Format::Table) return *format;
  check_output_extension("--excluded", path, "parquet");
  return Format::Parquet;
}

// Text has bytes as hexadecimal digits, which a later write would store as they are.
void require_exact_format(Format format, const Rows& excluded) {
  for (const Column& column : excluded.columns()) {
    if (format == Format::Parquet || format == Format::Arrow || column.arrow_type.find("Binary") == std::string::npos)
      continue;
    throw_usage_error(
        fmt::format("`{}` holds bytes, so the rows set aside need a .parquet or .arrow file", one_line(column.name)));
  }
}

int run_write(const WriteArguments& arguments, const GlobalArguments& global) {
  const Format excluded_format = format_for_excluded(arguments.excluded_file);
  Engine engine(global.root, global.engine);
  if ((arguments.options.on_violation == OnWriteViolation::Exclude) == arguments.excluded_file.empty()) {
    throw_usage_error(
        "--on-violation exclude and --excluded FILE go together: the rows set aside are written to that file");
  }
  check_output_is_not_input("--excluded", arguments.excluded_file, {arguments.name_or_file});
  check_output_is_not_input("--excluded", arguments.excluded_file, arguments.input.all_paths());
  ProgressBar progress("writing");
  WriteOptions options = arguments.options;
  options.control.progress = progress.callback();
  const Input input = open_input(arguments.input);
  std::error_code ignored;
  const bool is_file = std::filesystem::is_regular_file(arguments.name_or_file, ignored);
  Writer writer = is_file ? engine.begin_write(Document::from_file(arguments.name_or_file), input, options)
                          : engine.begin_write(arguments.name_or_file, options);
  if (is_file) print_warnings(writer.contract().warnings);
  Part part = writer.write_part(input);
  // The excluded rows are saved before the commit: if that fails, nothing is written, and so no row is lost.
  if (part.excluded) {
    require_exact_format(excluded_format, *part.excluded);
    if (const auto backup = part.excluded->save_keeping_old(excluded_format, arguments.excluded_file))
      print_note(fmt::format("the earlier `{}` is now `{}`", arguments.excluded_file, backup->string()));
  }
  const WriteReport report = writer.finish();
  progress.finish();

  if (global.json) {
    print_line("{}", to_json(report));
  } else {
    print_write_summary(report, arguments);
  }
  print_notes(report.notes);
  print_widening_notes(report.widened);
  return report.verdict.valid ? 0 : 1;
}

}  // namespace

void add_write_command(Command& program) {
  Command command = program.subcommand("write", "Write rows under a contract, in place of the stored ones");
  WriteArguments& arguments = command.runs(run_write);
  WriteOptions& options = arguments.options;
  command.option("NAME_OR_FILE", arguments.name_or_file, "A registered contract, or a contract file to register")
      .required();
  command.repeated_option("--input", arguments.input.paths, kInputHelp).type_name("FILE").required();
  command.flag("--append", options.append, "Add to the stored rows");
  const auto set_merge_keys = [&options](const std::string& text) {
    // A merge with no key would be an overwrite.
    if (text.empty()) reject_value("--merge", "this needs a column's name");
    options.merge = split_on_commas(text);
  };
  command.text_callback("--merge", set_merge_keys, "Replace the stored rows with these keys, and add the rest")
      .type_name("KEY[,KEY…]")
      .excludes("--append");
  command.flag("--force", options.force, "Replace rows that another tool wrote, or replace all rows with none");
  add_on_write_violation_option(command, options.on_violation);
  command.option("--excluded", arguments.excluded_file, "Where the rows set aside go: Parquet, or by its ending")
      .type_name("FILE");
  command.flag("--ignore-extra", options.ignore_extra, "Leave out input columns that the row schema lacks");
  add_input_options(command, arguments.input, "--input");
  command.json_flag();
}

namespace {

struct ValidateArguments {
  std::string name;
};

int run_validate(const ValidateArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  ProgressBar progress("validating");
  const Verdict verdict = engine.validate(arguments.name, {.progress = progress.callback()});
  progress.finish();
  print_line("{}", to_json(verdict));
  for (const BoundCut& cut : verdict.bounds) {
    if (cut.rows_cut > 0) print_note(to_text(cut));
  }
  return verdict.valid ? 0 : 1;
}

}  // namespace

void add_validate_command(Command& program) {
  Command command = program.subcommand("validate", "Check all the stored data, and print the verdict as JSON");
  ValidateArguments& arguments = command.runs(run_validate);
  command.option("NAME", arguments.name, "The contract").required();
  command.json_flag("Print an error as JSON too");
}

namespace {

struct DeleteArguments {
  std::string name;
  std::string condition;
  bool dry_run = false;
};

int run_delete(const DeleteArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  ProgressBar progress("deleting");
  const DeleteReport report =
      engine.delete_rows(arguments.name, arguments.condition,
                         {.dry_run = arguments.dry_run, .control = {.progress = progress.callback()}});
  progress.finish();
  const bool is_in_history = !report.dry_run && report.rows_deleted > 0;
  print_report(report, global.json,
               fmt::format("{} {} from {} ({}){}", report.dry_run ? "would delete" : "deleted",
                           rows_text(report.rows_deleted), report.contract, count_text(report.files_rewritten, "file"),
                           is_in_history ? "\n  they stay in its history until `stipule vacuum` erases them" : ""));
  return 0;
}

}  // namespace

void add_delete_command(Command& program) {
  Command command = program.subcommand("delete", "Remove the stored rows that meet a condition");
  DeleteArguments& arguments = command.runs(run_delete);
  add_contract_name_and_json(command, arguments.name);
  command.option("--where", arguments.condition, "Such as \"row.email == 'a@b.org'\"; it sees hidden columns and rows")
      .type_name("CEL")
      .required();
  command.flag("--dry-run", arguments.dry_run, "Only count them");
}

}  // namespace stipule::cli
