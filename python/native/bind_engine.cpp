// Workspaces and contracts.
#include <nanobind/stl/function.h>
#include <nanobind/stl/unique_ptr.h>

#include "bridge.hpp"
#include "arrow_streams.hpp"

namespace stipule::python {
namespace {

nb::dict fields_of(const Caller& caller) {
  using namespace nb::literals;
  const auto now = caller.now ? std::optional(caller.now->time_since_epoch().count()) : std::nullopt;
  return nb::cast<nb::dict>(nb::builtins()["dict"](
      "id"_a = caller.id, "tenant"_a = caller.tenant, "purpose"_a = caller.purpose, "tier"_a = caller.tier,
      "classification"_a = caller.classification, "clearance"_a = caller.clearance, "roles"_a = caller.roles,
      "now"_a = nb::cast(now), "other"_a = caller.other));
}

using Opener = std::function<nb::object(const std::optional<Names>&)>;

TableSource source_of(const Opener& open) {
  return {[open](const std::optional<Names>& columns, ArrowArrayStream* out) {
    const nb::gil_scoped_acquire held;
    try {
      *out = std::exchange(*GivenStream(open(columns)).get(), {});
    } catch (const nb::python_error& error) {
      throw Error(ErrorKind::Invalid, std::string("the table could not be opened: ") + nb::repr(error.value()).c_str());
    }
  }};
}

struct NativeSigner {
  Signer sign;
};

}  // namespace

Input input_of(nb::handle data) {
  if (!nb::isinstance<nb::dict>(data)) return Input::from_arrow(GivenStream(data).get());
  const auto file = nb::borrow<nb::dict>(data);
  const auto blank_rows = chosen<BlankRows>(
      file, "blank_rows", {{"refuse", BlankRows::Refuse}, {"skip", BlankRows::Skip}, {"keep", BlankRows::Keep}});
  return Input::from_file(item<Path>(file, "path"),
                          {item<std::map<std::string, std::string>>(file, "types"), blank_rows, csv_options(file)});
}

QueryOptions query_options(const nb::dict& given, const Control& control) {
  QueryOptions options{
      .on_violation = chosen<OnReadViolation>(
          given, "on_violation", {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}}),
      .envelope = item<bool>(given, "envelope"),
      .use_stored = item<bool>(given, "use_stored", true),
      .control = control,
      .as_of = item<AsOf>(given, "as_of")};
  options.time_limit = std::chrono::milliseconds(item<std::int64_t>(given, "milliseconds", options.time_limit.count()));
  const nb::object signer = given.get("signer", nb::none());
  options.signer =
      nb::isinstance<NativeSigner>(signer) ? nb::cast<NativeSigner&>(signer).sign : item<Signer>(given, "signer");
  if (!item<std::string>(given, "signed_format").empty()) options.signed_format = format_of(given, "signed_format");
  return options;
}

WriteOptions write_options(const nb::dict& given, const Control& control) {
  using enum OnWriteViolation;
  return {.append = item<bool>(given, "append"),
          .on_violation = chosen<OnWriteViolation>(given, "on_violation",
                                                   {{"refuse", Refuse}, {"exclude", Exclude}, {"warn", Warn}}),
          .ignore_extra = item<bool>(given, "ignore_extra"),
          .control = control,
          .merge = item<Names>(given, "merge"),
          .force = item<bool>(given, "force")};
}

namespace {

std::unique_ptr<Stream> stream_of(const std::optional<Rows>& rows, const std::shared_ptr<Watch>& watch) {
  return rows ? std::make_unique<Stream>(*rows, watch) : nullptr;
}

class WatchedWriter {
 public:
  WatchedWriter(Writer writer, std::shared_ptr<Watch> watch) : writer_(std::move(writer)), watch_(std::move(watch)) {}

  auto write_part(nb::handle data) {
    const Turn turn(in_use_);
    const Input input = input_of(data);
    const Part part = watch_->run([&] { return open().write_part(input); });
    return std::pair(part.rows_written, stream_of(part.excluded, watch_));
  }
  std::string finish() {
    const Turn turn(in_use_);
    return watch_->run([&] { return to_json(open().finish()); });
  }
  std::string contract() {
    const Turn turn(in_use_);
    return to_json(open().contract());
  }
  void abandon() {
    const Turn turn(in_use_);
    watch_->run([&] { writer_.reset(); });
  }

 private:
  Writer& open() {
    if (!writer_) throw Error(ErrorKind::Invalid, "this write has ended");
    // Ctrl-C may have come while a part was written, and its writer cannot know whether that part is in.
    if (stop_.stop_requested()) throw Error(ErrorKind::Cancelled, "cancelled");
    return *writer_;
  }

  std::optional<Writer> writer_;
  std::shared_ptr<Watch> watch_;
  std::stop_token stop_ = watch_->control().stop;
  std::atomic_flag in_use_;
};

// A call that takes plain values and no control, with its report as JSON.
template <class... Args, class Call>
auto reported(Call call) {
  return [call](Engine& engine, const Args&... args) {
    return Watch().run([&] { return to_json(std::invoke(call, engine, args...)); });
  };
}

void bind_registry(nb::class_<Engine>& engine) {
  using std::string;
  engine
      .def("compile",
           [](const Engine& self, const Document& text, nb::handle sample) {
             const Input input = input_of(sample);
             return Watch().run([&] { return self.compile(text, input); });
           })
      .def("compile_columns",
           [](const Engine& self, const Document& text, const std::vector<std::pair<string, string>>& columns) {
             std::vector<Column> schema;
             schema.reserve(columns.size());
             for (const auto& [name, type] : columns) schema.push_back({name, type});
             return Watch().run([&] { return self.compile(text, schema); });
           })
      .def("register", reported<Compiled, bool>([](Engine& self, const Compiled& contract, bool cascade) {
             return self.register_contract(contract, {.cascade = cascade});
           }))
      .def("unregister", reported<string, string>(&Engine::unregister))
      .def("show", reported<string, string>(&Engine::show))
      .def("publish", reported<string, string>(&Engine::publish))
      .def("unpublish", reported<string, string>(&Engine::unpublish))
      .def("list", reported<>(&Engine::list))
      .def("set_budget", reported<string, double>(&Engine::set_budget))
      .def("reset_budget",
           [](Engine& self, const string& name, const nb::dict& caller) {
             const auto whose = caller.empty() ? std::nullopt : std::optional(caller_of(caller));
             return Watch().run([&] { return to_json(self.reset_budget(name, whose)); });
           })
      .def("budgets", reported<>(&Engine::budgets))
      .def("register_function",
           [](Engine& self, const nb::bytes& module, const Document& manifest, const string& owner) {
             const std::string_view bytes(module.c_str(), module.size());
             return Watch().run([&] { return to_json(self.register_function(bytes, manifest, owner)); });
           })
      .def("register_function_file", reported<Path, Document, string>(&Engine::register_function_file))
      .def("functions", reported<>(&Engine::functions))
      .def("signer", [](Engine& self) { return Watch().run([&] { return NativeSigner{self.signer()}; }); })
      .def("public_key", [](Engine& self) { return Watch().run([&] { return self.public_key(); }); })
      .def("verify_audit", reported<string>(&Engine::verify_audit));
}

void bind_changes(nb::class_<Engine>& engine) {
  using std::string;
  const auto begin = [](Engine& self, const string& name, const nb::dict& given) {
    const auto watch = std::make_shared<Watch>(given["control"]);
    const WriteOptions options = write_options(given, watch->control());
    const auto contract = item<std::optional<Document>>(given, "contract");
    const auto sample = contract ? std::optional(input_of(given["sample"])) : std::nullopt;
    const Writer writer = watch->run(
        [&] { return contract ? self.begin_write(*contract, *sample, options) : self.begin_write(name, options); });
    return std::make_unique<WatchedWriter>(writer, watch);
  };
  engine.def("begin_write", begin)
      .def("write",
           [](Engine& self, const string& name, nb::handle data, const nb::dict& given) {
             const auto watch = std::make_shared<Watch>(given["control"]);
             const WriteOptions options = write_options(given, watch->control());
             const Input input = input_of(data);
             const WriteOutcome outcome = watch->run([&] { return self.write(name, input, options); });
             return std::pair(to_json(outcome.report), stream_of(outcome.excluded, watch));
           })
      .def("delete_rows",
           [](Engine& self, const string& name, const string& condition, const nb::dict& given) {
             return watched(given["control"], [&, dry_run = item<bool>(given, "dry_run")](const Control& control) {
               return to_json(self.delete_rows(name, condition, {dry_run, control}));
             });
           })
      .def("compact",
           [](Engine& self, const string& name, const nb::dict& given) {
             return watched(given["control"], [&](const Control& own) { return to_json(self.compact(name, own)); });
           })
      .def("validate",
           [](Engine& self, const string& name, const nb::dict& given) {
             return watched(given["control"], [&](const Control& own) { return to_json(self.validate(name, own)); });
           })
      .def("vacuum",
           [](Engine& self, const string& name, const nb::dict& given) {
             VacuumOptions options{.force = item<bool>(given, "force")};
             if (const auto seconds = item<std::optional<std::int64_t>>(given, "older_than"))
               options.older_than.emplace(*seconds);
             return Watch().run([&] { return to_json(self.vacuum(name, options)); });
           })
      .def("history", reported<string>(&Engine::history))
      .def("keep_history",
           [](Engine& self, const string& name, std::int64_t seconds) {
             Watch().run([&] { self.keep_history(name, std::chrono::seconds(seconds)); });
           })
      .def("restore",
           [](Engine& self, const string& name, const nb::dict& given) {
             RestoreOptions options{item<std::optional<std::int64_t>>(given, "to"), item<bool>(given, "force")};
             return watched(given["control"], [&](const Control& control) {
               options.control = control;
               return to_json(self.restore(name, options));
             });
           })
      .def("bind_table",
           [](Engine& self, const string& name, const Opener& open, const nb::dict& given) {
             return watched(given["control"],
                            [&](const Control& own) { return to_json(self.bind_table(name, source_of(open), own)); });
           })
      .def("unbind_table", &Engine::unbind_table, nb::call_guard<nb::gil_scoped_release>());
}

// A call that takes SQL or a name, a caller and a query's options. `finish` has the GIL again.
template <class Call, class Finish>
auto asked(Call call, Finish finish) {
  return [=](Engine& self, const std::string& text, const nb::dict& who, const nb::dict& given) {
    const auto watch = std::make_shared<Watch>(given["control"]);
    const QueryOptions options = query_options(given, watch->control());
    const Caller caller = caller_of(who);
    return finish(watch->run([&] { return std::invoke(call, self, text, caller, options); }), watch);
  };
}

void bind_reads(nb::class_<Engine>& engine) {
  const auto as_stream = [](const Query& query, const std::shared_ptr<Watch>& watch) {
    return std::make_unique<Stream>(query.rows(), watch, query);
  };
  const auto as_plan = [](const QueryPlan& plan, const auto&) {
    return nb::make_tuple(columns_of(plan.columns), to_json(Envelope{.contracts = plan.contracts}), plan.charges);
  };
  engine.def("query", asked(&Engine::query, as_stream))
      .def("view", asked(&Engine::view, as_stream))
      .def("check", asked(&Engine::check, as_plan))
      .def("explain", asked(&Engine::explain, [](const std::string& plan, const auto&) { return plan; }))
      .def("describe",
           [](const Engine& self, const std::string& name, const nb::dict& who) {
             return Watch().run([&, caller = caller_of(who)] { return to_json(self.describe(name, caller)); });
           })
      .def("try_contract", [](const Engine& self, const Document& text, nb::handle data,
                              const std::vector<nb::dict>& who, const nb::dict& given) {
        TrialOptions options{.preview_rows = item<std::int64_t>(given, "preview_rows"), .preview_format = Format::Json};
        options.parents = item<std::vector<Document>>(given, "parents");
        std::vector<Caller> callers;
        callers.reserve(who.size());
        for (const nb::dict& each : who) callers.push_back(caller_of(each));
        const Input input = input_of(data);
        return Watch().run([&] { return to_json(self.try_contract(text, input, callers, options)); });
      });
}

}  // namespace

void bind_engine(nb::module_& module) {
  nb::class_<Document>(module, "Document")
      .def("__init__", [](Document* self, const std::string& text) { new (self) Document{text}; })
      .def_static("from_file", &Document::from_file);
  nb::class_<Compiled>(module, "Compiled")
      .def_static("parse",
                  [](const Document& text, const nb::bytes& compiled) {
                    const Document stored{{compiled.c_str(), compiled.size()}, "the compiled contract"};
                    return Watch().run([&] { return Compiled::parse(text, stored); });
                  })
      .def("info", [](const Compiled& self) { return to_json(self.info()); })
      .def("serialise", &Compiled::serialise)
      .def("save", &Compiled::save, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<NativeSigner>(module, "Signer").def("__call__", [](const NativeSigner& self, const std::string& envelope) {
    return Watch().run([&] { return self.sign(envelope); });
  });
  nb::class_<WatchedWriter>(module, "Writer")
      .def("write_part", &WatchedWriter::write_part)
      .def("finish", &WatchedWriter::finish)
      .def("contract", &WatchedWriter::contract)
      .def("abandon", &WatchedWriter::abandon);

  nb::class_<Engine> engine(module, "Engine");
  engine.def("__init__", [](Engine* self, const Path& root, const nb::dict& options) {
    new (self) Engine(root, engine_options(options));
  });
  bind_registry(engine);
  bind_changes(engine);
  bind_reads(engine);

  module.def("read_caller", [](const Path& path) { return fields_of(Caller::from_file(path)); });
  module.def("allowed_functions", &allowed_functions);
  module.def("socket_signer", [](const std::string& address, std::int64_t milliseconds) {
    return NativeSigner{socket_signer(address, std::chrono::milliseconds(milliseconds))};
  });
  module.def("verify_result", [](const Path& result, const Path& signature, const Path& key, const nb::dict& given) {
    return Watch().run([&, sql = item<std::optional<std::string>>(given, "sql")] {
      return to_json(verify_result(result, signature, key, sql));
    });
  });
}

}  // namespace stipule::python
