// Migration from stored format 1, in which a null in any field that a rule read decided the whole rule. Such a document
// is rewritten to say so in ordinary CEL, so that an upgrade shows no caller a new row or value.
#pragma once

#include "contract/document.hpp"

namespace stipule::contract {

// Whether any expression may mean something other than it did in format 1.
bool differs_from_format_1(const Document& document);

// Rewrites each expression whose meaning would differ. A document that has none is returned unchanged.
Source migrate_from_format_1(Source source);

// Gives the migrated text of `stored` if `submitted` is the document that it was migrated from, and otherwise
// `submitted`.
Source preserve_migration(Source submitted, const Source& stored);

// Compares producers up to migration: a child may restate its ancestor's field, with only one of the two migrated.
bool is_same_producer(const Document::Producer& first, const Document::Producer& second);

}  // namespace stipule::contract
