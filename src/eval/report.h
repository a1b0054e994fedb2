/* report.h: shows the JSON of an evaluation as a table for a terminal. */
#pragma once
#include "base/json/span.h"

void eval_report_print(Span report);
