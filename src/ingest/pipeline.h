/* pipeline.h: the state that the stages of ingest share, and how they hand work to each other.
 *
 *   scheduler, store_sync ──▶ reconcile ──▶ lister ──────▶ indexer ──────▶ publish
 *   time, config, store       who exists    ask backend    build, store    next snapshot
 *
 * A stage never calls the next: it sets flags on a TrackedBackend, so any number of triggers cost one job.
 * Listers wait on backends and are many; indexers compute and are few.
 *
 * Invariant: a TrackedBackend is with at most one lister and one indexer at a time. While it has a task that
 * neither has taken, it is queued for one, or `short_of_threads` has the scheduler queue it.
 *
 * Locks, in the order taken: `reading`, `arranging`, `lock`. The backends' listener takes `lock`, so nothing
 * calls into Backends, or the store, while holding it. Names that end in _locked need `lock`. */
#pragma once
#include "audit/audit.h"
#include "backend/backends.h"
#include "base/thread_pool.h"
#include "catalog/scope.h"
#include "encoder/loader.h"
#include "review/review.h"
#include "store/locks.h"
#include "store/tables/listings.h"
#include "store/tables/registrations.h"
#include "store/watch.h"

typedef struct Ingest Ingest;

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
    bool unverified;       /* `listing` is from the store, and the backend has yet to be asked */
    bool holding;          /* it lists fewer tools than it should have, and is still warming up */
    GHashTable *callers;   /* the users ("" for none) who have called it since it was last listed for them */
    Deadline next_recheck; /* for those */
    char *era;
    bool embedded, embedding_failed;
    bool unsaved;     /* the store lacks `listing` or its vectors */
    bool unrecorded;  /* the store lacks its state */
    gint64 listed_at; /* as stored; wall clock */
    gint64 tried_at;  /* monotonic; 0 if it never was */
    gint64 saved_at;  /* when `listing` was last known to be stored; the same clock */
    char *error;      /* of the last attempt, if that failed */
    gint64 failed_at; /* when that was; wall clock */
    guint failures;   /* in a row */
    Deadline due;     /* of the next poll or retry */
    Server *server;   /* as last published */

    GHashTable *unrecorded_users; /* those for whom the store has yet to learn how it fared; or NULL */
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
/* Has it stored how the backend fared for `user` (may be NULL), who needs no TrackedBackend for that. */
void tracked_record_locked(Ingest *ingest, TrackedBackend *shared, const char *user);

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

/* A backend that is being tried before it is registered, or that failed that in the background. */
typedef struct {
    RefCount refs;
    ServerSpec *spec;
    Cancel cancel;
    char *error;     /* set when it has failed */
    bool contacting; /* so Backends must know it */
    bool registered; /* it has passed, and its registration speaks for it now */
    Deadline forget_at;
} PendingRegistration;

PendingRegistration *pending_registration_ref(PendingRegistration *self);
void pending_registration_unref(PendingRegistration *self);

typedef enum {
    SYNC_REGISTRATIONS = 1 << 0,
    SYNC_LISTINGS = 1 << 1,
    SYNC_UNSAVED = 1 << 2,
    SYNC_KEEP = 1 << 3, /* mark our backends as in use, and prune the rest */
    SYNC_REVIEWS = 1 << 4,
} SyncJob;

/* A stage's threads, and what they run. */
typedef struct {
    ThreadPool *threads;
    JobFunc run;
} Workers;

struct Ingest {
    Store *store;
    Audit *audit;
    Backends *backends;
    Models *models;
    char *config_path;
    char *folder;
    GStrv project_folders; /* that one, and the others whose hosts' settings apply in it */
    bool live;
    Caller *only;              /* or NULL */
    Workers listers, indexers; /* a job is a reference to a TrackedBackend */
    Workers syncer;            /* its job is the Ingest */
    ThreadPool *registrars;
    StoreWatch *watch;
    pthread_t scheduler;
    bool has_scheduler;
    atomic_int port; /* that this process serves on, or 0 */

    atomic_bool running; /* ingest_start has published what the store holds */
    pthread_mutex_t starting;
    pthread_mutex_t switching; /* from reading the config file until it is written again; taken first */
    pthread_mutex_t reading;   /* from reading the registrations until they apply, so that none go back */
    pthread_mutex_t arranging; /* while backends come or go; enough to read `config` and `registered` */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t published, tick;
    pthread_cond_t worked; /* a lister or an indexer is done with a backend */
    bool started, stopping;
    bool short_of_threads; /* some work could not be handed to a pool */
    GPtrArray *dropped;    /* of TrackedBackend, for tracked_wake_dropped */
    Config *config;
    GPtrArray *registered;            /* of Registered, oldest first */
    GPtrArray *pending_registrations; /* of PendingRegistration */
    GPtrArray *all_backends;          /* of TrackedBackend: everyone's, in catalog order */
    GHashTable *by_backend;           /* see tracked_find_locked */
    gint64 last_registration;         /* the highest number that `all_backends` accounts for */
    ModelsState models_state;
    guint sync_jobs, failed_sync_jobs;
    bool dirty; /* the snapshot is behind the TrackedBackends */
    Deadline next_publication;
    Catalog *catalog;
    AnalysisThread *analysis_thread; /* NULL unless live */
    GHashTable *readonly_analysis;   /* in its place, after ingest_analyse_readonly */
};

/* Steps through them all, the users' too: `for (TrackedIter it = {self}; tracked_next_locked(&it);)`. */
typedef struct {
    Ingest *ingest;
    guint place, user_place;
    TrackedBackend *shared, *tracked;
} TrackedIter;
bool tracked_next_locked(TrackedIter *iter);

/* Everyone's, with this definition and id. Backends may still name it by the spec from before an edit. */
TrackedBackend *tracked_find_locked(const Ingest *ingest, const ServerSpec *spec);
char *tracked_name(const ServerSpec *spec); /* its key in `by_backend`, for g_free() */
bool tracked_is_pending_locked(const Ingest *ingest, const TrackedBackend *self);

/* `jobs` are of SyncJob. */
void request_sync_locked(Ingest *self, guint jobs);
void request_publication_locked(Ingest *self);
Catalog *current_catalog(Ingest *self); /* a reference; it takes the lock */
