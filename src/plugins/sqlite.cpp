// The SQLite plugin, for Iceberg's SQL catalog.
#include "base/plugins/sqlite.hpp"

#include <memory>
#include <stdexcept>

#include <sqlite3.h>
#include <stipule/export.hpp>

namespace {

using stipule::SqlitePlugin;

constexpr int kBusyTimeoutMillis = 30'000;

void run_statement(sqlite3* database, const SqlitePlugin::Statement& statement, SqlitePlugin::ResultRows& rows) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database, statement.sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
    throw std::runtime_error(sqlite3_errmsg(database));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int position = 0;
  for (const std::string& text : statement.parameters)
    sqlite3_bind_text(prepared, ++position, text.data(), static_cast<int>(text.size()), nullptr);
  int status = 0;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    auto& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(prepared); ++i) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, i));
      row.emplace_back(text == nullptr ? "" : text);
    }
  }
  if (status != SQLITE_DONE) throw std::runtime_error(sqlite3_errmsg(database));
}

SqlitePlugin::ResultRows run(const std::string& path, const std::vector<SqlitePlugin::Statement>& statements) {
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> owner(database, sqlite3_close);
  if (status != SQLITE_OK) throw std::runtime_error(sqlite3_errstr(status));
  sqlite3_busy_timeout(database, kBusyTimeoutMillis);
  SqlitePlugin::ResultRows rows;
  for (const SqlitePlugin::Statement& statement : statements) run_statement(database, statement, rows);
  return rows;
}

}  // namespace

extern "C" STIPULE_API const SqlitePlugin stipule_sqlite_plugin = {run};
