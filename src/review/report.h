/* report.h: which stored backends the owner is shown. review.h has the rest of report.c. */
#pragma once
#include "review/review.h"

/* Of ReviewedBackend: those of `catalog`, under its ids, or with NULL all. */
GPtrArray *report_backends(Sql *sql, const Catalog *catalog);
