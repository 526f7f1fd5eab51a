/* A question about records, such as "which were nearest". Each is one const descriptor that builds
 * a topology. Commands run that topology on their inputs, and the server runs it on its history. */
#pragma once

#include "bolts/records.h"
#include "core/builder.h"
#include "filter/selection.h"
#include "topology/topology.h"

/* Who asks, of what, and where the answer goes. */
struct asking {
    struct selection selection;
    struct records_bolt_config output;
    unsigned parallelism; /* For a bolt that is keyed by id. */
    bool is_indexed;      /* Every input is history, so a narrow question is a quick one. */
    bool can_read_twice;  /* Every input is a file or history. */

    /* Adds the inputs, and leads what they have of the selection to the bolt. */
    bool (*add_inputs)(const struct asking *asking, struct topology *topology,
                       struct selection selection, bool keeps_order, struct node *bolt,
                       struct error *error);
    /* The same for another file that an option names. NULL if the asker may not name files. */
    bool (*add_file)(const struct asking *asking, struct topology *topology, const char *path,
                     struct node *bolt, struct error *error);
    /* For a join, in place of add_inputs(): leads both sides to its bolt. */
    bool (*add_sides)(const struct asking *asking, struct topology *topology, bool keeps_order,
                      struct node *join, struct error *error);
    const void *context;
};

struct question {
    const char *name;
    const char *summary;
    const struct option_spec *options; /* They are also a request's parameters. */
    size_t config_size;
    /* The configuration and the asking outlive the topology, which the caller plans. */
    bool (*build)(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error);
    bool writes_grid; /* Its answer is cells or a picture, rather than records. */
};

/* Ends with NULL. */
extern const struct question *const questions[];

/* Leads the selected records to a bolt. `narrowing` is CQL that all which matter to it meet, or
 * NULL; the topology takes it over. */
bool asking_feed(const struct asking *asking, struct topology *topology, char *narrowing,
                 struct node *bolt, struct error *error);

/* Adds the bolt that writes the answer. */
struct node *asking_add_output(const struct asking *asking, struct topology *topology);
/* Writes what a bolt emits as the answer. */
void asking_write(const struct asking *asking, struct topology *topology, struct node *bolt);

/* For a question that must look before it can ask: runs a topology here and now, and appends what
 * `last` emits to `rows`. It fails if there are more than `most_rows`. */
bool asking_collect(struct topology *topology, struct node *last, size_t most_rows,
                    struct builder *rows, struct error *error);
