// Binds Engine, with the documents, compiled contracts, writers and signers that it works with.
#include "arrow_streams.hpp"
#include "conversions.hpp"
#include "interruptible.hpp"

namespace stipule::python {
namespace {

nb::dict caller_to_dict(const Caller& caller) {
  using namespace nb::literals;
  const auto now = caller.now ? std::optional(caller.now->time_since_epoch().count()) : std::nullopt;
  return nb::cast<nb::dict>(nb::builtins()["dict"](
      "id"_a = caller.id, "tenant"_a = caller.tenant, "purpose"_a = caller.purpose, "tier"_a = caller.tier,
      "classification"_a = caller.classification, "clearance"_a = caller.clearance, "roles"_a = caller.roles,
      "now"_a = nb::cast(now), "other"_a = caller.other));
}

using TableOpener = std::function<nb::object(const std::optional<StringList>&)>;

TableSource to_table_source(const TableOpener& open) {
  return {[open](const std::optional<StringList>& columns, ArrowArrayStream* out) {
    const nb::gil_scoped_acquire gil;
    try {
      *out = std::exchange(*ImportedArrowStream(open(columns)).get(), {});
    } catch (const nb::python_error& error) {
      throw Error(ErrorCode::InvalidRequest,
                  std::string("the table could not be opened: ") + nb::repr(error.value()).c_str());
    }
  }};
}

std::unique_ptr<RowStream> to_row_stream(const std::optional<Rows>& rows,
                                         const std::shared_ptr<InterruptibleRunner>& runner) {
  return rows ? std::make_unique<RowStream>(*rows, runner) : nullptr;
}

class InterruptibleWriter {
 public:
  InterruptibleWriter(Writer writer, std::shared_ptr<InterruptibleRunner> runner)
      : writer_(std::move(writer)), runner_(std::move(runner)) {}

  auto write_part(nb::handle data) {
    const ExclusiveUse exclusive(in_use_);
    const Input input = to_input(data);
    const Part part = runner_->run([&] { return live_writer().write_part(input); });
    return std::pair(part.rows_written, to_row_stream(part.excluded, runner_));
  }
  std::string finish() {
    const ExclusiveUse exclusive(in_use_);
    return runner_->run([&] { return to_json(live_writer().finish()); });
  }
  std::string contract() {
    const ExclusiveUse exclusive(in_use_);
    return to_json(live_writer().contract());
  }
  void abandon() {
    const ExclusiveUse exclusive(in_use_);
    runner_->run([&] { writer_.reset(); });
  }

 private:
  Writer& live_writer() {
    if (!writer_) throw Error(ErrorCode::InvalidRequest, "this write has ended");
    // After Ctrl-C during `write_part`, Python cannot know whether that part was written, so the write cannot go on.
    if (stop_.stop_requested()) throw Error(ErrorCode::Cancelled, "cancelled");
    return *writer_;
  }

  std::optional<Writer> writer_;
  std::shared_ptr<InterruptibleRunner> runner_;
  std::stop_token stop_ = runner_->control().stop;
  std::atomic_flag in_use_;
};

// Wraps an Engine method that takes plain values and no Control, and returns its report as JSON.
template <class... Args, class Call>
auto json_method(Call call) {
  return [call](Engine& engine, const Args&... args) {
    return InterruptibleRunner().run([&] { return to_json(std::invoke(call, engine, args...)); });
  };
}

void bind_catalog_methods(nb::class_<Engine>& engine) {
  using std::string;
  engine
      .def(
          "compile",
          [](const Engine& self, const Document& document, nb::handle sample) {
            const auto input = sample.is_none() ? std::nullopt : std::optional(to_input(sample));
            return InterruptibleRunner().run(
                [&] { return input ? self.compile(document, *input) : self.compile(document); });
          },
          nb::arg(), nb::arg().none())
      .def("compile_columns",
           [](const Engine& self, const Document& document, const std::vector<std::pair<string, string>>& columns) {
             std::vector<Column> schema;
             schema.reserve(columns.size());
             for (const auto& [name, type] : columns) schema.push_back({name, type});
             return InterruptibleRunner().run([&] { return self.compile(document, schema); });
           })
      .def("register", json_method<Compiled, bool>([](Engine& self, const Compiled& contract, bool cascade) {
             return self.register_contract(contract, {.cascade = cascade});
           }))
      .def("unregister", json_method<string, string>(&Engine::unregister))
      .def("show", json_method<string, string>(&Engine::show))
      .def("register_policy", json_method<Document>(&Engine::register_policy))
      .def("unregister_policy", json_method<string, string>(&Engine::unregister_policy))
      .def("policy", json_method<string, string>(&Engine::policy))
      .def("policies", json_method<>(&Engine::policies))
      .def("apply", json_method<Path, bool, bool, bool>([](Engine& self, const Path& folder, bool dry_run,
                                                           bool allow_widening, bool prune) {
             return self.apply(folder, {.dry_run = dry_run, .allow_widening = allow_widening, .prune = prune});
           }))
      .def("publish", json_method<string, string>(&Engine::publish))
      .def("unpublish", json_method<string, string>(&Engine::unpublish))
      .def("list", json_method<>(&Engine::list))
      .def("set_budget",
           [](Engine& self, const string& name, const nb::dict& dict) {
             const BudgetTerms terms{
                 dict_get<std::optional<double>>(dict, "limit"), dict_get<std::optional<double>>(dict, "delta"),
                 dict_get<std::optional<string>>(dict, "per"), dict_get<std::optional<string>>(dict, "renew")};
             return InterruptibleRunner().run([&] { return to_json(self.set_budget(name, terms)); });
           })
      .def("reset_tenant_budget", json_method<string, string>(&Engine::reset_tenant_budget))
      .def("budgets_left",
           [](const Engine& self, const nb::dict& caller_dict) {
             return InterruptibleRunner().run(
                 [&, caller = to_caller(caller_dict)] { return to_json(self.budgets_left(caller)); });
           })
      .def("reset_budget",
           [](Engine& self, const string& name, const nb::dict& caller) {
             const auto reset_caller = caller.empty() ? std::nullopt : std::optional(to_caller(caller));
             return InterruptibleRunner().run([&] { return to_json(self.reset_budget(name, reset_caller)); });
           })
      .def("budgets", json_method<>(&Engine::budgets))
      .def("register_function",
           [](Engine& self, const nb::bytes& module, const Document& manifest, const string& owner) {
             const std::string_view bytes(module.c_str(), module.size());
             return InterruptibleRunner().run([&] { return to_json(self.register_function(bytes, manifest, owner)); });
           })
      .def("register_function_file", json_method<Path, Document, string>(&Engine::register_function_file))
      .def("functions", json_method<>(&Engine::functions))
      .def("signer",
           [](Engine& self) { return InterruptibleRunner().run([&] { return NativeSigner{self.signer()}; }); })
      .def("public_key", [](Engine& self) { return InterruptibleRunner().run([&] { return self.public_key(); }); })
      .def("verify_audit", json_method<string>(&Engine::verify_audit))
      .def("search_audit", [](const Engine& self, const nb::dict& dict) {
        const auto text = [&](const char* key) { return dict_get<std::optional<string>>(dict, key); };
        AuditFilter filter{
            text("contract"), text("column"), text("tenant"), text("id"), {}, dict_get<bool>(dict, "unmasked")};
        if (const auto since = text("since")) filter.since = parse_time(*since);
        if (const auto until = text("until")) filter.until = parse_time(*until);
        StringList lines;
        const AuditSearchReport report = InterruptibleRunner().run([&] {
          return self.search_audit(filter, [&](const AuditedAccess& access) { lines.push_back(access.line); });
        });
        return std::tuple(lines, report.undecided, report.fault);
      });
}

void bind_write_methods(nb::class_<Engine>& engine) {
  using std::string;
  const auto begin_write = [](Engine& self, const string& name, const nb::dict& dict) {
    const auto runner = std::make_shared<InterruptibleRunner>(dict["control"]);
    const WriteOptions options = to_write_options(dict, runner->control());
    const auto contract = dict_get<std::optional<Document>>(dict, "contract");
    const auto sample = contract ? std::optional(to_input(dict["sample"])) : std::nullopt;
    const Writer writer = runner->run(
        [&] { return contract ? self.begin_write(*contract, *sample, options) : self.begin_write(name, options); });
    return std::make_unique<InterruptibleWriter>(writer, runner);
  };
  engine.def("begin_write", begin_write)
      .def("write",
           [](Engine& self, const string& name, nb::handle data, const nb::dict& dict) {
             const auto runner = std::make_shared<InterruptibleRunner>(dict["control"]);
             const WriteOptions options = to_write_options(dict, runner->control());
             const Input input = to_input(data);
             const WriteOutcome outcome = runner->run([&] { return self.write(name, input, options); });
             return std::pair(to_json(outcome.report), to_row_stream(outcome.excluded, runner));
           })
      .def("delete_rows",
           [](Engine& self, const string& name, const string& condition, const nb::dict& dict) {
             return run_interruptible(dict["control"],
                                      [&, dry_run = dict_get<bool>(dict, "dry_run")](const Control& control) {
                                        return to_json(self.delete_rows(name, condition, {dry_run, control}));
                                      });
           })
      .def("compact",
           [](Engine& self, const string& name, const nb::dict& dict) {
             return run_interruptible(dict["control"],
                                      [&](const Control& control) { return to_json(self.compact(name, control)); });
           })
      .def("validate",
           [](Engine& self, const string& name, const nb::dict& dict) {
             return run_interruptible(dict["control"],
                                      [&](const Control& control) { return to_json(self.validate(name, control)); });
           })
      .def("vacuum",
           [](Engine& self, const string& name, const nb::dict& dict) {
             VacuumOptions options{.force = dict_get<bool>(dict, "force")};
             if (const auto seconds = dict_get<std::optional<std::int64_t>>(dict, "older_than"))
               options.older_than.emplace(*seconds);
             return InterruptibleRunner().run([&] { return to_json(self.vacuum(name, options)); });
           })
      .def("history", json_method<string>(&Engine::history))
      .def("keep_history",
           [](Engine& self, const string& name, std::int64_t seconds) {
             InterruptibleRunner().run([&] { self.keep_history(name, std::chrono::seconds(seconds)); });
           })
      .def("restore",
           [](Engine& self, const string& name, const nb::dict& dict) {
             RestoreOptions options{dict_get<std::optional<std::int64_t>>(dict, "to"), dict_get<bool>(dict, "force")};
             return run_interruptible(dict["control"], [&](const Control& control) {
               options.control = control;
               return to_json(self.restore(name, options));
             });
           })
      .def("bind_table",
           [](Engine& self, const string& name, const TableOpener& open, const nb::dict& dict) {
             return run_interruptible(dict["control"], [&](const Control& control) {
               return to_json(self.bind_table(name, to_table_source(open), control));
             });
           })
      .def("unbind_table", &Engine::unbind_table, nb::call_guard<nb::gil_scoped_release>());
}

// Wraps an Engine method that takes SQL or a contract's name, a caller and QueryOptions. `convert` turns the result
// into what Python gets, and runs with the GIL held.
template <class Call, class Convert>
auto query_method(Call call, Convert convert) {
  return [=](Engine& self, const std::string& sql_or_name, const nb::dict& caller_dict, const nb::dict& dict) {
    const auto runner = std::make_shared<InterruptibleRunner>(dict["control"]);
    const QueryOptions options = to_query_options(dict, runner->control());
    const Caller caller = to_caller(caller_dict);
    return convert(runner->run([&] { return std::invoke(call, self, sql_or_name, caller, options); }), runner);
  };
}

void bind_query_methods(nb::class_<Engine>& engine) {
  const auto as_stream = [](const Query& query, const std::shared_ptr<InterruptibleRunner>& runner) {
    return std::make_unique<RowStream>(query.rows(), runner, query);
  };
  const auto as_plan = [](const QueryPlan& plan, const auto&) {
    return nb::make_tuple(columns_to_list(plan.columns), to_json(Envelope{.contracts = plan.contracts}),
                          cost_json(plan));
  };
  engine.def("query", query_method(&Engine::query, as_stream))
      .def("view", query_method(&Engine::view, as_stream))
      .def("check", query_method(&Engine::check, as_plan))
      .def("explain", query_method(&Engine::explain, [](const std::string& plan, const auto&) { return plan; }))
      .def("describe",
           [](const Engine& self, const std::string& name, const nb::dict& caller_dict) {
             return InterruptibleRunner().run(
                 [&, caller = to_caller(caller_dict)] { return to_json(self.describe(name, caller)); });
           })
      .def("try_contract", [](const Engine& self, const Document& document, nb::handle data,
                              const std::vector<nb::dict>& caller_dicts, const nb::dict& dict) {
        TrialOptions options{.preview_rows = dict_get<std::int64_t>(dict, "preview_rows"),
                             .preview_format = Format::Json};
        options.parents = dict_get<std::vector<Document>>(dict, "parents");
        options.policies = dict_get<std::vector<Document>>(dict, "policies");
        std::vector<Caller> callers;
        callers.reserve(caller_dicts.size());
        for (const nb::dict& caller : caller_dicts) callers.push_back(to_caller(caller));
        const Input input = to_input(data);
        return InterruptibleRunner().run([&] { return to_json(self.try_contract(document, input, callers, options)); });
      });
}

}  // namespace

void bind_engine(nb::module_& module) {
  nb::class_<Document>(module, "Document")
      .def("__init__", [](Document* self, const std::string& text) { new (self) Document{text}; })
      .def_static("from_file", &Document::from_file)
      .def("is_policy", &Document::is_policy);
  nb::class_<Compiled>(module, "Compiled")
      .def_static("parse",
                  [](const Document& document, const nb::bytes& compiled) {
                    const Document stored{{compiled.c_str(), compiled.size()}, "the compiled contract"};
                    return InterruptibleRunner().run([&] { return Compiled::parse(document, stored); });
                  })
      .def("info", [](const Compiled& self) { return to_json(self.info()); })
      .def("serialise", &Compiled::serialise)
      .def("save", &Compiled::save, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<NativeSigner>(module, "Signer").def("__call__", [](const NativeSigner& self, const std::string& envelope) {
    return InterruptibleRunner().run([&] { return self.sign(envelope); });
  });
  nb::class_<InterruptibleWriter>(module, "Writer")
      .def("write_part", &InterruptibleWriter::write_part)
      .def("finish", &InterruptibleWriter::finish)
      .def("contract", &InterruptibleWriter::contract)
      .def("abandon", &InterruptibleWriter::abandon);

  nb::class_<Engine> engine(module, "Engine");
  engine.def("__init__", [](Engine* self, const Path& root, const nb::dict& options) {
    new (self) Engine(root, to_engine_options(options));
  });
  bind_catalog_methods(engine);
  bind_write_methods(engine);
  bind_query_methods(engine);

  module.def("read_caller", [](const Path& path) { return caller_to_dict(Caller::from_file(path)); });
  module.def("run_tests", [](const Engine& host, const std::vector<Path>& paths, const nb::dict& dict) {
    return run_interruptible(dict["control"], [&, junit = dict_get<Path>(dict, "junit")](const Control& control) {
      const TestReport report = run_tests(host, paths, control);
      if (!junit.empty()) save_junit(report, junit);
      return to_json(report);
    });
  });
  module.def("allowed_functions", &allowed_functions);
  module.def("socket_signer", [](const std::string& address, std::int64_t milliseconds) {
    return NativeSigner{socket_signer(address, std::chrono::milliseconds(milliseconds))};
  });
  module.def("verify_result", [](const Path& result, const Path& signature, const Path& key, const nb::dict& dict) {
    return InterruptibleRunner().run([&, sql = dict_get<std::optional<std::string>>(dict, "sql")] {
      return to_json(verify_result(result, signature, key, sql));
    });
  });
}

}  // namespace stipule::python
