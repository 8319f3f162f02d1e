// Warns the user before long work, and asks before very long work.
#pragma once

namespace stipule::cli {

// Returns whether work of this estimated length may start. If it may not, the reason has been printed.
bool confirm_long_work(double estimated_seconds, bool assume_yes);

}  // namespace stipule::cli
