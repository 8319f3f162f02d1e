// In stored format 1, a null in any field that a rule read decided the whole rule. A document of that format is
// rewritten to say so in ordinary CEL, so that an upgrade shows no caller a new row or value.
#pragma once

#include "contract/document.hpp"

namespace stipule::contract {

// Whether any expression may mean something other than it did in format 1.
bool differs_from_format_1(const Document& document);

// The document with each such expression rewritten. One that has none is returned as it is.
Source migrated_from_format_1(Source source);

// The migrated form of `stored`, if `given` is the document that it was migrated from; otherwise `given`.
Source keeping_migration(Source given, const Source& stored);

// A child may restate a field of its ancestor's, and only one of the two may have been migrated.
bool is_same_producer(const Document::Producer& first, const Document::Producer& second);

}  // namespace stipule::contract
