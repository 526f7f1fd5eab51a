#include "web/ogc/gml_features.h"

#include "core/named_column.h"
#include "core/time.h"
#include "formats/roles.h"

/* GDAL drops a field whose name differs from an earlier one only in its case, so such a name gets
 * an escape that it would not need. */
char **gml_element_names(const struct layer_outline *outline) {
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(taken, g_strdup(GEOMETRY_FIELD));
    char **names = g_new0(char *, outline->field_count + 1);
    for (size_t i = 0; i < outline->field_count; i++) {
        names[i] = xml_name(outline->fields[i].name);
        for (size_t escaped = 1; !g_hash_table_add(taken, g_ascii_strdown(names[i], -1));
             escaped++) {
            g_free(names[i]);
            names[i] = xml_name_escaping(outline->fields[i].name, escaped);
            if (escaped > strlen(outline->fields[i].name))
                break;
        }
    }
    return names;
}

static void write_geometry_element(struct xml *xml, enum geometry_kind kind) {
    static const struct {
        const char *type, *hint; /* Without the hint, GDAL would expect arcs. */
    } forms[] = {
        [GEOMETRY_POINTS] = {"gml:PointPropertyType"},
        [GEOMETRY_LINES] = {"gml:MultiCurvePropertyType", " restricted to MultiLineString "},
        [GEOMETRY_POLYGONS] = {"gml:MultiSurfacePropertyType", " restricted to MultiPolygon "},
        [GEOMETRY_MIXED] = {"gml:GeometryPropertyType"},
    };
    if (forms[kind].type)
        xml_leaf(xml,
                 ELEMENT("xsd:element", "name", GEOMETRY_FIELD, "type", forms[kind].type,
                         "minOccurs", "0", "nillable", "true"),
                 NULL);
    if (forms[kind].hint)
        xml_comment(xml, forms[kind].hint);
}

static void write_field_element(struct xml *xml, const struct layer_field *field,
                                const char *name) {
    static const char *const types[] = {
        [FIELD_TEXT] = "xsd:string",      [FIELD_INTEGER] = "xsd:long",
        [FIELD_REAL] = "xsd:double",      [FIELD_BOOLEAN] = "xsd:boolean",
        [FIELD_INSTANT] = "xsd:dateTime", [FIELD_JSON] = "xsd:string",
    };
    WITHIN (xml, "xsd:element", "name", name, "type", types[field->type], "minOccurs", "0",
            "nillable", "true")
        if (strcmp(name, field->name) != 0)
            WITHIN (xml, "xsd:annotation")
                xml_leaf(xml, ELEMENT("xsd:documentation"), field->name);
}

void gml_write_feature_type(struct xml *xml, const struct layer *layer,
                            const struct layer_outline *outline, bool is_gml_3_2) {
    g_auto(GStrv) names = gml_element_names(outline);
    g_autofree char *type = g_strconcat("updraft:", layer->name, "Type", NULL);
    xml_leaf(xml,
             ELEMENT("xsd:element", "name", layer->name, "type", type, "substitutionGroup",
                     is_gml_3_2 ? "gml:AbstractFeature" : "gml:_Feature"),
             NULL);
    WITHIN (xml, "xsd:complexType", "name", strchr(type, ':') + 1)
        WITHIN (xml, "xsd:complexContent")
            WITHIN (xml, "xsd:extension", "base", "gml:AbstractFeatureType")
                WITHIN (xml, "xsd:sequence") {
                    write_geometry_element(xml, outline->geometry);
                    for (size_t i = 0; i < outline->field_count; i++)
                        write_field_element(xml, &outline->fields[i], names[i]);
                }
}

struct tags {
    struct text opening, closing; /* One allocation. */
};

static void spell_tags(struct tags *tags, const char *name) {
    char *both = g_strdup_printf("<%s></%s>", name, name);
    size_t opening_bytes = strlen(name) + 2;
    g_free((char *)tags->opening.bytes);
    *tags = (struct tags){{both, opening_bytes}, text_of(both + opening_bytes)};
}

struct property {
    const char *field;
    struct tags tags;
    bool is_degrees; /* Its zeros at the end mean nothing. */
    struct named_column reader;
    const struct column *column; /* Of the batch being written. */
};

struct gml_features {
    struct gml_writer geometries;
    struct tags geometry_tags;
    bool has_geometry, is_multiple;
    size_t count;
    struct property properties[];
};

static bool check_properties(const struct layer_outline *outline, const char *const *names,
                             struct error *error) {
    for (; names && *names; names++) {
        bool is_known = strcmp(*names, GEOMETRY_FIELD) == 0;
        for (size_t i = 0; i < outline->field_count; i++)
            is_known |= strcmp(*names, outline->fields[i].name) == 0;
        if (!is_known)
            return error_set(error, ERROR_CONFIG,
                             "unknown property \"%.60s\"; DescribeFeatureType lists them", *names);
    }
    return true;
}

struct gml_features *gml_features_new(const struct layer_outline *outline,
                                      const char *const *properties, struct gml_writer geometries,
                                      struct error *error) {
    if (!check_properties(outline, properties, error))
        return NULL;
    struct gml_features *writer =
        g_malloc0(sizeof *writer + outline->field_count * sizeof(struct property));
    g_auto(GStrv) names = gml_element_names(outline);
    writer->geometries = geometries;
    writer->has_geometry = outline->geometry != GEOMETRY_NONE &&
                           (!properties || g_strv_contains(properties, GEOMETRY_FIELD));
    writer->is_multiple =
        outline->geometry == GEOMETRY_LINES || outline->geometry == GEOMETRY_POLYGONS;
    for (size_t i = 0; i < outline->field_count; i++) {
        const char *field = outline->fields[i].name;
        if (properties && !g_strv_contains(properties, field))
            continue;
        struct property *property = &writer->properties[writer->count++];
        *property = (struct property){
            field, .is_degrees = (outline->parts & PART_POINT) &&
                                 (strcmp(field, "lon") == 0 || strcmp(field, "lat") == 0)};
        spell_tags(&property->tags, names[i]);
    }
    spell_tags(&writer->geometry_tags, GEOMETRY_FIELD);
    return writer;
}

void gml_features_rename_all(struct gml_features *writer, const char *name) {
    spell_tags(&writer->geometry_tags, name);
    for (size_t i = 0; i < writer->count; i++)
        spell_tags(&writer->properties[i].tags, name);
}

void gml_features_free(struct gml_features *writer) {
    if (!writer)
        return;
    for (size_t i = 0; i < writer->count; i++) {
        g_free((char *)writer->properties[i].tags.opening.bytes);
        named_column_destroy(&writer->properties[i].reader);
    }
    g_free((char *)writer->geometry_tags.opening.bytes);
    g_free(writer);
}

static char *put(char *out, struct text text) {
    return mempcpy(out, text.bytes, text.length);
}

static void write_property(GString *out, const struct property *property,
                           const struct value *value) {
    char *at = buffer_reserve(out, 2 * property->tags.closing.length + DECIMAL_TEXT_BYTES +
                                       TIME_TEXT_BYTES + XML_ESCAPE_BYTES * value->text.length);
    at = put(at, property->tags.opening);
    if (value_is_decimal(value))
        at = (property->is_degrees ? decimal_write_trimmed
                                   : decimal_write)(at, value->number, value->tag - VALUE_DECIMAL);
    else if (value->tag == VALUE_INSTANT)
        at = time_write(at, value->number);
    else if (value->tag == VALUE_BOOLEAN)
        at = stpcpy(at, value->number ? "true" : "false");
    else
        at = xml_write_text(at, value->text);
    buffer_commit(out, put(at, property->tags.closing));
}

static bool write_geometry(struct gml_features *writer, GString *out,
                           const struct features *features, const struct column *texts, size_t row,
                           struct error *error) {
    const struct batch *batch = features->batch;
    const struct shape *shape = features->shapes ? features->shapes[row] : NULL;
    struct shape *parsed = NULL;
    if (!shape && texts && texts->tags[row] == VALUE_JSON &&
        !(shape = parsed = shape_parse_geojson(heap_text(batch, texts->cells[row]), error)))
        return error_prefix(error, "%.*s", TEXT_QUOTE(features->ids[row]));
    if (shape ? !shape_is_empty(shape)
              : (batch->parts & PART_POINT) && point_is_set(batch->points[row])) {
        buffer_append(out, writer->geometry_tags.opening);
        if (shape)
            gml_write_shape(&writer->geometries, out, shape, writer->is_multiple);
        else
            gml_write_point(&writer->geometries, out, batch->points[row]);
        buffer_append(out, writer->geometry_tags.closing);
    }
    if (parsed)
        shape_free(parsed);
    return true;
}

/* Lists those that the batch has, which may be few of the layer's, and returns how many. */
static size_t bind_properties(struct gml_features *writer, const struct batch *batch,
                              const struct property **present) {
    g_autoptr(GHashTable) by_name = batch_index_fields(batch);
    size_t count = 0;
    for (struct property *property = writer->properties;
         property < writer->properties + writer->count; property++) {
        property->column = name_is_core(property->field, batch->parts)
                               ? named_column_read(&property->reader, batch, property->field)
                               : g_hash_table_lookup(by_name, property->field);
        if (property->column)
            present[count++] = property;
    }
    return count;
}

bool gml_features_write(struct gml_features *writer, GString *out, const struct features *features,
                        const char *opening, const char *closing, struct error *error) {
    const struct batch *batch = features->batch;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    g_autofree const struct property **present = g_new(const struct property *, writer->count);
    size_t present_count = bind_properties(writer, batch, present);
    struct text before = text_of(opening ? opening : ""), after = text_of(closing ? closing : "");
    for (size_t row = 0; row < batch->count; row++) {
        if (opening) {
            char *at = buffer_reserve(out, before.length + features->ids[row].length + 2);
            buffer_commit(out, stpcpy(put(put(at, before), features->ids[row]), "\">"));
        }
        if (writer->has_geometry && !write_geometry(writer, out, features, geometries, row, error))
            return false;
        for (size_t i = 0; i < present_count; i++) {
            struct value value = column_value(batch, present[i]->column, row);
            if (!value_is_missing(&value))
                write_property(out, present[i], &value);
        }
        buffer_append(out, after);
    }
    return true;
}
