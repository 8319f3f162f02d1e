// Writes a CSV file under a contract, and then queries it as one tenant.
#include <iostream>
#include <string>
#include <vector>

#include <stipule/stipule.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 3) {
    std::cerr << "usage: embed WORKSPACE orders.yaml orders.csv\n";
    return 2;
  }
  stipule::Engine engine(arguments[0]);
  const auto orders = stipule::Input::from_file(arguments[2], {.types = {{"amount", "decimal(9,2)"}}});
  const auto contract = engine.register_contract(engine.compile(stipule::Document::from_file(arguments[1]), orders));
  engine.publish(contract.name, "north");

  // A write may have many parts. Readers see none of them until it finishes.
  stipule::Writer writer = engine.begin_write(contract.name, {.on_violation = stipule::OnWriteViolation::Exclude});
  stipule::Part part = writer.write_part(orders);
  if (part.excluded) part.excluded->write(stipule::Format::Table, std::cout);
  std::cout << writer.finish().rows_written << " rows written\n";

  const stipule::Caller supplier{.id = "reports", .tenant = "north", .purpose = "billing"};
  engine.query(R"(SELECT count(*) AS orders, sum(amount) AS total FROM "shop/orders")", supplier)
      .rows()
      .write(stipule::Format::Json, std::cout);
} catch (const stipule::Error& error) {
  std::cerr << error.what() << '\n';
  return error.is_refusal() ? 1 : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
