/* A graph of spouts and bolts. Commands build one in code, and topology_file.h from JSON. */
#pragma once

#include "core/limits.h"
#include "topology/component.h"

enum placement {
    PLACEMENT_THREAD,  /* All such tasks share one process. */
    PLACEMENT_PROCESS, /* Each task has its own. */
};

enum grouping {
    GROUPING_FIELDS,  /* Equal values reach the same task. */
    GROUPING_SHUFFLE, /* Any task will do. */
    GROUPING_ALL,     /* Every task gets a copy. */
    GROUPING_GLOBAL,  /* The first task gets everything. */
    GROUPING_DEFAULT, /* By id if the bolt needs that, else shuffle. */
};

extern const char *const placement_names[], *const grouping_names[]; /* Each ends with NULL. */

enum {
    KEY_TEXT_BYTES = 64
};

/* A topology that names no hosts has one, whose strings are NULL. The first host coordinates. */
struct host {
    const char *name, *address, *public_key;
    int port; /* The first of those that it listens on. */
};

/* An option parser: HOST:PORT into a struct host. */
bool host_parse_address(const char *text, void *host, struct error *error);

struct node {
    char *id;
    const struct component *component;
    void *config;
    unsigned parallelism;
    enum placement placement;
    unsigned host;
    bool is_borrowed;  /* What its configuration points to belongs to another topology. */
    bool is_gathering; /* In a cluster it runs once, and not for each partition. */

    /* Worked out by topology_plan(): */
    struct traits traits;
    struct task_facts facts;
    bool is_prepared;
    bool is_restored;    /* From a checkpoint. If not, it starts afresh after a crash. */
    uint64_t clocks;     /* A bit for that of each spout that leads to it, or for its own. */
    unsigned first_task; /* Tasks are numbered through the topology, upstream ones first. */
};

/* A source decides for itself what to emit next. Sources start checkpoints, and are what pauses and
 * drains. */
static inline bool node_is_source(const struct node *node) {
    return component_is_spout(node->component) || node->traits.sorts_by_time;
}

static inline bool node_keeps_input(const struct node *node) {
    return node->traits.cannot_replay && node->facts.is_with_own_code &&
           node->component->keep_input;
}

struct stream {
    struct node *from, *to;
    enum grouping grouping;
    GStrv fields;
    const char *output,
        *input; /* The names of a second output and of a side, or NULL. They live for ever. */

    /* Worked out by topology_plan(): */
    unsigned index, side;
    unsigned parts; /* What its batches hold. */
};

struct topology {
    GPtrArray *nodes, *streams, *kept;
    GArray *settings; /* The options that it was made from, as struct setting. */
    unsigned task_count, host_count;
    bool is_from_file; /* So the user knows its nodes by name. */
    /* Nonzero for the picture of a cluster that a node serves. None of its tasks run as such:
     * see shares.h. */
    unsigned partition_count;
    unsigned first_task_index; /* What the first task of each spout or bolt is called. */
    struct host hosts[LIMIT_HOSTS];
    int64_t source_expire_ms[LIMIT_SPOUTS];
};

struct topology *topology_new(void);
void topology_free(struct topology *topology);
typedef struct topology owned_topology; /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_topology, topology_free)

/* Adds one thread with default options. Change the node's fields before planning. */
struct node *topology_add(struct topology *topology, const char *id,
                          const struct component *component);
/* The same with the options of a planned node, whose topology must outlive this one. */
struct node *topology_borrow(struct topology *topology, const struct node *model);
/* Adds a stream with the default grouping. */
struct stream *topology_connect(struct topology *topology, struct node *from, struct node *to);

/* Frees a block from g_malloc() with the topology. Returns it. */
void *topology_keep(struct topology *topology, void *block);

/* Checks the graph and each node's options, and puts the nodes in flow order. The error names the
 * node or stream at fault. */
bool topology_plan(struct topology *topology, struct error *error);

/* These need a planned topology. */
unsigned topology_index_of(const struct topology *topology, const struct node *node);
const struct node *topology_node_of_task(const struct topology *topology, unsigned task);
/* Such as "grid.0", or "web" and "link" for the numbers after the last task. The caller frees it.
 */
char *topology_task_name(const struct topology *topology, unsigned task);
/* A host has a port for the link, then two for each task of the topology. */
static inline int topology_port_count(const struct topology *topology) {
    return 1 + 2 * (int)topology->task_count;
}
bool topology_is_endless(const struct topology *topology);
/* The bolt whose grid viewers would see, or NULL. */
struct node *topology_viewable_grid(const struct topology *topology);
/* Tells the nodes that a server runs beside them. If the viewable grid keeps the occupancy, its
 * input then has fields. */
void topology_serve(struct topology *topology, bool outlives_input);
void topology_print(const struct topology *topology, GString *out);

/* The arrays end with NULL. */
#define EACH_POINTER(type, name, array)                                                            \
    for (type **name##_at = (type **)(array)->pdata, *name; (name = *name##_at); name##_at++)
#define EACH_NODE(name, topology) EACH_POINTER(struct node, name, (topology)->nodes)
#define EACH_STREAM(name, topology) EACH_POINTER(struct stream, name, (topology)->streams)
