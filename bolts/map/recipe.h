/* What a map bolt's options say: which fields it makes, reads and passes on, and what becomes of
 * the core ones. It never changes once prepared and fitted, so threads may share it. */
#pragma once

#include "bolts/map/value_splitter.h"
#include "filter/formula.h"
#include "topology/component.h"

struct recipe {
    /* Options: */
    const char *splits[SPLIT_KINDS], *separator;
    GPtrArray *sets, *renames, *kept, *dropped;

    /* Prepared. The lists of names end with NULL. */
    enum split_kind split_kind;
    struct formulas *split; /* NULL unless it makes many records of one. */
    struct formulas *formulas;
    GPtrArray *new_names, *old_names;
    GPtrArray *wanted; /* The ordinary fields that it names. */
    GPtrArray *needed; /* With `kept`, all the fields of the input that can matter. */
    struct fit *fit;
};

/* How it works on one input. */
struct fit {
    unsigned needs, gives;
    unsigned flattened; /* Parts of the input whose fields are ordinary while it works. */
    unsigned discarded; /* Those of them that are neither read nor passed on. */
    unsigned promoted;  /* Parts of the output that are made from ordinary fields. */
    GPtrArray *fields;  /* Of the output, if they are known. */
};

bool recipe_prepare(struct recipe *recipe, struct error *error);
void recipe_release(struct recipe *recipe); /* Even after a failure. */
bool recipe_fit(const struct recipe *recipe, const struct inflow *inflow, struct error *error);

/* Whether it sets, renames or leaves out the field id. */
bool recipe_changes_ids(const struct recipe *recipe);
bool recipe_changes_times(const struct recipe *recipe); /* After recipe_fit(). */
/* The name of the pieces that it splits into, or NULL. */
const char *recipe_piece_name(const struct recipe *recipe);
/* What a field is called in the output, or NULL if it is not passed on. */
const char *recipe_output_name(const struct recipe *recipe, const char *name);
/* Whether a field of the input is needed once that has been split. */
bool recipe_carries(const struct recipe *recipe, const char *name);

/* Fails unless all that it names is among `known`, which end with NULL, or the core fields. */
bool recipe_check_fields(const struct recipe *recipe, unsigned parts, const char *const *known,
                         struct error *error);
