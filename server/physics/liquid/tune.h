#pragma once
#include <cstdlib>
#define TUNE(name, def) ([] { static const double v = getenv(#name) ? atof(getenv(#name)) : (def); return v; }())
