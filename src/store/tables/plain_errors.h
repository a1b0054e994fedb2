/* plain_errors.h: for the upgrade from format 1, which kept backends' errors in the clear. They may quote
 * secrets, so they are taken out before anything is copied, and put back sealed once there is a column. */
#pragma once
#include "store/engine/sql.h"

GPtrArray *plain_errors_take(Store *store, Sql *sql);
/* Takes `taken`. */
void plain_errors_put_sealed(Sql *sql, GPtrArray *taken);
