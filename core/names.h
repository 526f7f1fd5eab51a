/* Lists of names that end with NULL. They are searched from end to end, so keep them short. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* An empty list, whose names must outlive it. */
static inline GPtrArray *names_new(void) {
    return g_ptr_array_new_null_terminated(1, NULL, TRUE);
}

/* One that frees its names. */
static inline GPtrArray *names_new_owning(void) {
    return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

static inline const char *const *names_of(const GPtrArray *list) {
    return (const char *const *)list->pdata;
}

static inline bool names_have(const GPtrArray *list, const char *name) {
    return g_ptr_array_find_with_equal_func((GPtrArray *)list, name, g_str_equal, NULL);
}

/* Adds them all. NULL stands for none. */
static inline void names_append(GPtrArray *list, const char *const *names) {
    for (; names && *names; names++)
        g_ptr_array_add(list, (void *)*names);
}

/* Adds a name unless it is there already, or is NULL. Returns whether it did. */
static inline bool names_add_one(GPtrArray *list, const char *name) {
    if (!name || names_have(list, name))
        return false;
    g_ptr_array_add(list, (void *)name);
    return true;
}

/* Adds those that it lacks. */
static inline void names_add(GPtrArray *list, const char *const *names) {
    for (; *names; names++)
        names_add_one(list, *names);
}

/* For sorting an array of names. */
static inline int names_compare(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
