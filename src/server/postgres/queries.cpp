#include "server/postgres/queries.hpp"

#include <bit>

#include "server/job.hpp"
#include "server/worker/postgres_messages.hpp"

namespace stipule::server {

postgres::QueryDescription describe_postgres_query(const Gateway& gateway, ServedQuery query,
                                                   const postgres::Request& request, const Grant& grant) {
  query.parameters.clear();
  const std::string bytes = Job(gateway.state(), query, grant)
                                .run_to_end({.kind = TaskKind::PostgresDescribe, .postgres_request = encode(request)});
  return decode_query_description(std::string_view(bytes).substr(sizeof(DescriptionSize)));
}

PostgresRows::PostgresRows(const Gateway& gateway, ServedQuery query, const postgres::Request& request,
                           const Grant& grant) {
  query.parameters = task_parameters(request);
  job_ = std::make_unique<Job>(gateway.state(), query, grant);
  const auto timeout = request.session.settings.find("statement_timeout");
  job_->start_stream({.kind = TaskKind::PostgresRun,
                      .max_rows = gateway.limits().streamed_rows,
                      .postgres_request = encode(request),
                      .may_fill_cache = timeout == request.session.settings.end() || timeout->second == "0"});
  std::array<char, sizeof(DescriptionSize)> size{};
  job_->read(size.data(), size.size());
  std::string bytes(std::bit_cast<DescriptionSize>(size), '\0');
  job_->read(bytes.data(), bytes.size());
  description_ = decode_query_description(bytes);
}

PostgresRows::~PostgresRows() = default;

std::size_t PostgresRows::read(char* out, std::size_t count) { return job_->read(out, count); }

void PostgresRows::note_read() { job_->note_read(); }

}  // namespace stipule::server
