// Parses the sections of a document that declare names: its columns, extension fields and lookups.
#pragma once

#include "contract/document.hpp"
#include "contract/yaml.hpp"

namespace stipule::contract {

void read_columns(YamlReader& yaml, const YamlEntry& entry, Document& document);
void read_expose(YamlReader& yaml, const YamlEntry& entry, Document& document);
void read_extensions(YamlReader& yaml, const YamlEntry& entry, Document& document);
void read_lookups(YamlReader& yaml, const YamlEntry& entry, Document& document);

}  // namespace stipule::contract
