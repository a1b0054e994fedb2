/* scheduler.h: the thread that does whatever is due: publications, polls, retries, and looking at the
 * config file and the models. It never waits for the store or a backend. */
#pragma once

/* `data` is the Ingest. It sleeps until that has started, and returns once it is stopping. */
void *scheduler_run(void *data);
