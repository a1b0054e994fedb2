/* habits.h: how each host starts a server, and so what our entry in its file must say. */
#pragma once
#include "config/hosts/apps.h"

typedef enum { SHAPE_USUAL, SHAPE_TYPED, SHAPE_COPILOT, SHAPE_CODEX, SHAPE_OPENCODE, SHAPE_GOOSE } EntryShape;
/* What its servers get of its environment without naming it. */
typedef enum { GIVES_LITTLE, GIVES_ALL_BUT_SECRETS, GIVES_ALL } Giving;

typedef struct {
    const char *host;
    EntryShape shape;
    Giving gives;
    bool passes_variables;
    int result_bytes; /* the most of one result that reaches its model whole */
    /* How a value in `env` starts that stands for a variable; NULL if none is needed. */
    const char *reference;
    const char *timeout_key;
    double usual_timeout; /* in the unit of that key */
} Habits;

const Habits *habits_of(const HostApp *app);
