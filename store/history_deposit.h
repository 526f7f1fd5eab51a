/* Which files of a partition's history go to its vault: all but what is in the bucket or can be
 * fetched from there. A sealed segment may leave the bucket only once the vault's manifest lacks
 * it, so this marks those too. It may enter the bucket only once the vault's manifest has it, so
 * that whoever holds the partition next knows of every upload. */
#pragma once

#include "store/manifest.h"

/* NAME.dropped is an empty file that lets the segment's objects be deleted. */
#define DROPPED_SUFFIX ".dropped"

#define DEPOSITED_NAME "deposited"

/* Zero it first. */
struct history_deposit {
    struct listing *listed, *stored;
    GHashTable *dropped;    /* The segments that were last listed as such. */
    GHashTable *inherited;  /* Unsealed ones that an earlier holder may have uploaded. */
    uint64_t noted_version; /* Of the manifest whose segments are known to be deposited. */
};

/* Call it when the data directory is as the vault has it. */
bool history_deposit_open(struct history_deposit *deposit, const char *data_folder,
                          struct error *error);
void history_deposit_close(struct history_deposit *deposit);

/* As a vault_lister. */
bool history_deposit_list(struct history_deposit *deposit, const char *data_folder, GTree *files,
                          struct error *error);
/* The vault has what was last listed. */
void history_deposit_confirm(struct history_deposit *deposit, const char *data_folder);

/* For any process: whether the vault is known to have that segment of the history's folder. */
bool history_has_deposited(const char *folder, uint64_t segment);
