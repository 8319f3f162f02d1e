name: passes_luhn
version: 1
signatures: ["(string) -> bool"]
cost: cheap
