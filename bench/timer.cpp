// Times queries in one process, on stipule and on the DuckDB library that it is built on.
//
// Each line of standard input is a request, and gets a line with the seconds that it took:
//   {"sql": …}                                         runs on DuckDB, with its default settings
//   {"sql": …, "root": workspace, "caller": file}      runs on stipule, with its defaults
// Both hand every row over as Arrow. With "save", the rows go to that Parquet file instead.
#include <chrono>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

#include <duckdb/common/arrow/result_arrow_wrapper.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <nlohmann/json.hpp>
#include <stipule/stipule.hpp>

namespace {

constexpr duckdb::idx_t kBatchRows = 122'880;

void drain(ArrowArrayStream& stream) {
  while (true) {
    ArrowArray batch{};
    if (stream.get_next(&stream, &batch) != 0) throw std::runtime_error(stream.get_last_error(&stream));
    if (batch.release == nullptr) break;
    batch.release(&batch);
  }
  stream.release(&stream);
}

void run_plain(duckdb::Connection& connection, const nlohmann::json& request) {
  std::string sql = request.at("sql");
  if (request.contains("save")) {
    sql = "COPY (" + sql + ") TO " + duckdb::Value(request.at("save").get<std::string>()).ToSQLString();
  }
  auto result = connection.SendQuery(sql);
  if (result->HasError()) result->ThrowError();
  // Releasing the stream deletes its wrapper.
  drain(std::make_unique<duckdb::ResultArrowArrayStreamWrapper>(std::move(result), kBatchRows).release()->stream);
}

void run_gated(stipule::Engine& engine, const nlohmann::json& request) {
  const auto caller = stipule::Caller::from_file(request.at("caller").get<std::string>());
  stipule::Rows rows = engine.query(request.at("sql"), caller).rows();
  if (request.contains("save")) {
    rows.save(stipule::Format::Parquet, request.at("save").get<std::string>());
    return;
  }
  ArrowArrayStream stream{};
  rows.export_arrow(&stream);
  drain(stream);
}

}  // namespace

int main() try {
  duckdb::DuckDB database(nullptr);
  duckdb::Connection connection(database);
  std::map<std::string, stipule::Engine> engines;
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = nlohmann::json::parse(line);
    const auto started = std::chrono::steady_clock::now();
    if (request.contains("root")) {
      const std::string root = request.at("root");
      run_gated(engines.try_emplace(root, root).first->second, request);
    } else {
      run_plain(connection, request);
    }
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
