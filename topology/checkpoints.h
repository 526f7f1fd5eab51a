/* The checkpoints of one host, in a data directory.
 *
 * There are two places, which odd and even checkpoints take in turn, so the last whole checkpoint
 * is never written over. A checkpoint is whole once its manifest is there. */
#pragma once

#include "formats/document.h"
#include "topology/topology.h"

struct checkpoints {
    const char *data_folder;
    bool is_durable;       /* It outlasts the run, so it is synced to the disk. */
    uint64_t held[2];      /* The whole checkpoint in each place, or 0. */
    char store_id[37];     /* Names this data directory to the outside. */
    const char *set_aside; /* A JSON list of the saved nodes that this run does not use, or NULL. */
    const char *beginnings[LIMIT_SPOUTS]; /* As JSON, for each spout that reads files. */
    /* Optional. A checkpoint is whole only once this has stored it elsewhere too. */
    bool (*deposit)(void *context, uint64_t checkpoint, struct error *error);
    void *context;
};

/* Fails if a manifest is damaged or from a newer release. A new directory gets `new_id` as its
 * store_id, or a random one if that is NULL. */
bool checkpoints_open(struct checkpoints *checkpoints, const char *data_folder, bool is_durable,
                      const char *new_id, struct error *error);

/* The caller frees these. */
char *checkpoints_place_path(const struct checkpoints *checkpoints, uint64_t checkpoint);
char *checkpoints_snapshot_path(const struct checkpoints *checkpoints, uint64_t checkpoint,
                                unsigned task);

/* Makes a checkpoint whole, once this host's tasks have saved their snapshots. */
bool checkpoints_seal(struct checkpoints *checkpoints, uint64_t checkpoint,
                      const struct topology *topology, unsigned host, struct error *error);

/* The tasks whose snapshots hold a node's state; none if it is new. */
struct heritage {
    unsigned first_task, task_count;
    uint64_t set_aside_from; /* The older checkpoint that they belong to, or 0. */
};

/* The path of such a snapshot. The caller frees it. */
char *checkpoints_aside_path(const struct checkpoints *checkpoints, uint64_t checkpoint,
                             unsigned task);

/* As a manifest has it. */
static inline const char *node_identity(const struct node *node) {
    return node->traits.identity ? node->traits.identity : "";
}

/* Notes how the spouts' files begin, for the manifests to come, unless that has been done. */
void checkpoints_note_beginnings(struct checkpoints *checkpoints, const struct topology *topology);

/* The list in a checkpoint's manifest, which the caller frees. NULL on failure. */
cJSON *checkpoints_saved_nodes(const struct checkpoints *checkpoints, uint64_t checkpoint,
                               struct error *error);

/* An entry of that list, into which it points. */
struct saved_node {
    const char *id, *type, *identity;
    const cJSON *beginnings; /* Or NULL. */
    struct heritage heritage;
};

struct saved_node saved_node_of(const cJSON *entry);

/* Keeps what is left in the list in every later checkpoint, until a run has those nodes again. With
 * `explains` it logs those that are newly set aside. */
bool checkpoints_set_aside(struct checkpoints *checkpoints, uint64_t checkpoint, cJSON *saved_nodes,
                           bool explains, struct error *error);
