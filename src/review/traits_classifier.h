/* traits_classifier.h: what a tool's own words say of its effects. It is a linear model over words, written
 * by training/governance.py, so it needs no encoder and gives the same answer before one has been downloaded.
 *
 * Threads: any. */
#pragma once
#include "catalog/tool.h"

#define CLASSIFIER_TABLE "/models/governance.tsv"

typedef struct {
    Traits traits;      /* `read_only` is only how it looks */
    bool surely_writes; /* and is not merely in doubt */
} TextTraits;

TextTraits classify_text(const Tool *tool);
/* The annotations where there are any, and else the text, except that text never makes a tool read-only: it
 * can only overrule an annotation that says so. */
Traits traits_resolve(const Tool *tool, TextTraits text);
