/* Decides which records take part in one task of a join, be they from a stream, the right file or a
 * checkpoint. A batch that it returns lasts until the next call. */
#pragma once

#include "bolts/join/config.h"

struct entrance;

struct entrance *entrance_new(const struct join_config *config, struct task *task);
void entrance_free(struct entrance *entrance);

/* Watches the names of a batch from a stream, and applies the right filter. */
const struct batch *entrance_admit(struct entrance *entrance, unsigned side,
                                   const struct batch *batch);

/* Those rows of a saved piece whose keys this task owns. NULL, with an error, if it is no batch of
 * that side. */
const struct batch *entrance_readmit(struct entrance *entrance, unsigned side, struct piece piece,
                                     struct error *error);

/* Hands over the records of the right file whose keys this task owns. */
bool entrance_read_file(struct entrance *entrance,
                        bool (*take)(void *context, const struct batch *batch, struct error *error),
                        void *context, struct error *error);

/* As name_watch_end(). */
bool entrance_end(struct entrance *entrance, struct error *error);
