/* Turns OpenStreetMap's objects, from either of its encodings, into records. Nodes are handed in as
 * they come. Ways and relations wait for the end, since what they are made of may follow them. */
#pragma once

#include "formats/intake.h"

/* Numbered as in PBF. */
enum osm_kind {
    OSM_NODE,
    OSM_WAY,
    OSM_RELATION,
};

extern const char *const osm_kind_names[];

struct osm;

struct osm *osm_new(struct intake *intake);
void osm_free(struct osm *osm);

/* These two describe the object that is ended next. */
void osm_add_tag(struct osm *osm, struct text key, struct text value);
void osm_add_part(struct osm *osm, int64_t id); /* A way's node, or a relation's way. */

/* `point` is a node's, or POINT_NONE if that is not valid. `record` is where it is in the input. */
void osm_end_object(struct osm *osm, enum osm_kind kind, int64_t id, struct point point,
                    struct text record);

void osm_forget_object(struct osm *osm); /* Instead of ending it. */

/* For a node that is given only within a way. */
void osm_note_node(struct osm *osm, int64_t id, struct point point);
/* For a way that is given only within a relation: the last `count` parts are its nodes, and it
 * takes their place. */
void osm_fold_way(struct osm *osm, int64_t id, size_t count);

/* Hands in the ways and relations, says how many could not be built, and starts afresh. */
void osm_finish(struct osm *osm, struct text end);
