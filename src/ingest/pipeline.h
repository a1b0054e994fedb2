/* pipeline.h: the inside of an Ingest, for the files of this folder.
 *
 *   scheduler.c, store_sync.c ──▶ reconcile.c ──▶ lister.c ──▶ indexer.c ──▶ publish.c
 *   time, config, store   who exists   ask backend  build, store  next snapshot
 *
 * Work is a set of flags on a TrackedBackend, so any number of triggers cost one job. Listers wait on
 * backends and are many; indexers compute and are few. A TrackedBackend is with at most one of each at a
 * time.
 *
 * Locks, in the order taken: `reading`, `arranging`, `lock`. The backends' listener takes `lock`, so nothing
 * calls into Backends, or the store, while holding it. Names that end in _locked need `lock`. */
#pragma once
#include "base/thread_pool.h"
#include "ingest/register.h"
#include "review/review.h"
#include "store/locks.h"
#include "store/tables/listings.h"
#include "store/tables/registrations.h"
#include "store/watch.h"

typedef enum {
    TASK_LIST = 1 << 0,            /* ask the backend */
    TASK_LIST_IF_RUNNING = 1 << 1, /* the same, unless that would start a command */
    TASK_LOAD = 1 << 2,            /* read the stored listing */
    TASK_INDEX = 1 << 3,           /* build from `fresh`, add vectors, or save what is unsaved */
    TASK_RECORD = 1 << 4,          /* store how the backend last fared */
    TASK_REVIEW = 1 << 5,          /* build again if the stored verdicts have changed */
} Task;
#define LISTER_TASKS (TASK_LIST | TASK_LIST_IF_RUNNING)
#define INDEXER_TASKS (TASK_LOAD | TASK_INDEX | TASK_RECORD | TASK_REVIEW)

/* One backend, as everyone or as one user sees it. */
typedef struct TrackedBackend {
    RefCount refs;
    Ingest *ingest;
    ServerSpec *spec;
    char *user;
    Cancel removed;

    /* Guarded by Ingest.lock. */
    GPtrArray *personal; /* of TrackedBackend: its users'; NULL in a user's own */
    guint tasks;
    bool with_lister, with_indexer;
    bool awaited;         /* it has no listing, and an attempt at one is under way */
    StoredListing *fresh; /* listed, and not yet indexed */
    Listing *listing;
    char *era;
    bool embedded, embedding_failed;
    bool unsaved;     /* the store lacks `listing` or its vectors */
    bool unrecorded;  /* the store lacks its state */
    gint64 listed_at; /* as stored; wall clock */
    gint64 tried_at;  /* the same clock */
    gint64 saved_at;  /* when `listing` was last known to be stored; monotonic */
    char *error;      /* of the last attempt, if that failed */
    guint failures;   /* in a row */
    Deadline due;     /* of the next poll or retry */
    Server *server;   /* as last published */

    char recorded[HASH_SIZE]; /* of the status last stored; the indexer's own */
} TrackedBackend;

TrackedBackend *tracked_new(Ingest *ingest, const ServerSpec *spec, const char *user);
TrackedBackend *tracked_ref(TrackedBackend *self);
void tracked_unref(TrackedBackend *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrackedBackend, tracked_unref)
BackendKey tracked_key(const TrackedBackend *self);
/* Whether this process could show a user's own listing to anyone. */
bool tracked_serves_user(const Ingest *ingest, const char *user);
/* The user's own TrackedBackend under `shared`, made if need be. With no user, `shared` itself. */
TrackedBackend *tracked_for_user_locked(TrackedBackend *shared, const char *user);
/* Takes a user's TrackedBackend out of `shared`, and cancels its work. */
void tracked_drop_user_locked(Ingest *ingest, TrackedBackend *shared, TrackedBackend *personal);
/* Interrupts what those are still waiting for. */
void tracked_wake_dropped(Ingest *ingest);
void tracked_request_locked(Ingest *ingest, TrackedBackend *self, guint tasks, bool urgent);

typedef enum {
    REGISTERED_SERVED,
    REGISTERED_OVERRIDDEN, /* the file, or this project, has a server of that name */
    REGISTERED_ELSEWHERE,  /* it belongs to another project */
} RegistrationState;

typedef struct {
    Registration *row;
    ServerSpec *spec; /* NULL if this build cannot read its entry */
    RegistrationState state;
} Registered;

/* A backend that is being tried before it is registered, or whose pending registration in the background
 * failed. */
typedef struct {
    RefCount refs;
    ServerSpec *spec;
    Cancel cancel;
    char *error;     /* set when it has failed */
    bool contacting; /* so Backends must know it */
    bool registered; /* it has passed, and its registration speaks for it now */
    Deadline forget_at;
} PendingRegistration;

typedef enum {
    SYNC_REGISTRATIONS = 1 << 0,
    SYNC_LISTINGS = 1 << 1,
    SYNC_UNSAVED = 1 << 2,
    SYNC_KEEP = 1 << 3, /* mark our backends as in use, and prune the rest */
    SYNC_REVIEWS = 1 << 5,
} SyncJob;

struct Ingest {
    Store *store;
    Backends *backends;
    Models *models;
    char *config_path;
    char *folder;
    bool live;
    Caller *only; /* or NULL */
    ThreadPool *listers, *indexers, *syncer, *registrars;
    StoreWatch *watch;
    pthread_t scheduler;
    bool has_scheduler;
    atomic_int port; /* that this process serves on, or 0 */

    atomic_bool running; /* ingest_start has published what the store holds */
    pthread_mutex_t starting;
    pthread_mutex_t reading; /* from reading the registrations until they apply, so that none go back */
    pthread_mutex_t
        arranging; /* while the set of backends changes; enough for reading `config` and `registered` */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t published, tick;
    bool started, stopping;
    bool short_of_threads; /* some work could not be handed to a pool */
    GPtrArray *dropped;    /* of TrackedBackend, for tracked_wake_dropped */
    Config *config;
    GPtrArray *registered;            /* of Registered, oldest first */
    GPtrArray *pending_registrations; /* of PendingRegistration */
    GPtrArray *all_backends;          /* of TrackedBackend: everyone's, in catalog order */
    GHashTable *by_backend;           /* see reconcile_find_locked */
    ModelsState models_state;
    guint sync_jobs, failed_sync_jobs;
    bool dirty; /* the snapshot is behind the TrackedBackends */
    Deadline next_publication;
    Catalog *catalog;
    AnalysisThread *analysis_thread; /* NULL unless live */
    GHashTable *readonly_analysis;   /* in its place, after ingest_analyse_readonly */
};

/* Steps through every TrackedBackend, the users' too: `for (TrackedIter it = {self};
 * tracked_next_locked(&it);)`. */
typedef struct {
    Ingest *ingest;
    guint place, user_place;
    TrackedBackend *shared, *tracked;
} TrackedIter;
bool tracked_next_locked(TrackedIter *iter);

/* Below, `data` is the Ingest, and a lister's or indexer's `job` is a reference to a TrackedBackend. */

/* reconcile.c */
/* As registration_spec, with private addresses allowed if the row or `config` allows them. */
ServerSpec *reconcile_spec(const Registration *row, const Config *config, GError **error);
/* Reads the registrations again, and applies them. */
bool reconcile_read(Ingest *self, GError **error);
/* Makes the TrackedBackends match the registrations, the pending registrations and `config`; NULL keeps the
 * current one. */
void reconcile_arrange(Ingest *self, const Config *config);
/* The TrackedBackend with this definition and id. Backends may still name it by the spec from before an edit.
 */
TrackedBackend *reconcile_find_locked(const Ingest *self, const ServerSpec *spec);
bool reconcile_in_file_locked(const Ingest *self, Tier tier, const char *owner, const char *id);
bool spec_has_name(const ServerSpec *spec, Tier tier, const char *owner, const char *id);
/* Its command or its URL leads back to this Switchboard. */
bool reconcile_is_self(Ingest *self, const Config *config, const ServerSpec *spec);

/* lister.c */
void lister_run(void *job);
void lister_hear(BackendEvent event, const ServerSpec *spec, const char *user, void *data);
StoredListing *stored_listing_from(ToolList *listed); /* takes its strings */

/* indexer.c */
void indexer_run(void *job);
/* Gives a TrackedBackend its stored listing, with vectors only if none has to be made. False if there is
 * none. */
bool indexer_warm(Ingest *self, TrackedBackend *tracked);
/* The lock under which a backend's listing and vectors are made and stored. */
StoreLock *indexer_lock(Store *store, const char *definition, Cancel *cancel, GError **error);

/* store_sync.c */
void store_sync_run(void *data);
void store_sync_hear(const char *topic, void *data);
void store_sync_request_locked(Ingest *self, guint sync_jobs);
/* Gives each user who has a stored listing a TrackedBackend, and has changed listings loaded. */
bool store_sync_listings(Ingest *self, GError **error);

/* scheduler.c */
void *scheduler_run(void *data);

/* publish.c */
bool tracked_is_pending_locked(const Ingest *ingest, const TrackedBackend *self);
void publish_now_locked(Ingest *self);
void publish_soon_locked(Ingest *self);
void publish_soon(void *data);

/* register.c */
/* Waits for the turn to change registrations, among all processes, and reads the current ones. */
StoreLock *register_take_turn(Ingest *self, GError **error);
/* Passes on a store's error, saying that nothing was changed. Always false. */
bool register_store_failed(GError **error, const GError *cause);
PendingRegistration *pending_registration_ref(PendingRegistration *self);
void pending_registration_unref(PendingRegistration *self);
