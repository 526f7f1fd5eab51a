/* A layer's copy on disk: one file, which holds all its features and then the changes since. It has
 * one writer, and any number of readers, who always see a whole. docs/sync-protocol.md gives the
 * layout. */
#pragma once

#include "io/folder.h"
#include "replica/parcel.h"

struct copy {
    struct layer_about about;
    struct ledger *ledger;
    uint64_t name;              /* Of the file. It differs each time that one is written anew. */
    uint64_t bytes, base_bytes; /* Up to its last commit, and to its first. */
};

bool copy_has_magic(struct text bytes);

/* Reads the bytes of a file into a zeroed copy, and checks them. If that fails with an ERROR_INPUT,
 * the copy is damaged, and has what could be saved. Release its ledger in any case. */
bool copy_parse(struct copy *copy, struct text bytes, struct error *error);

/* The same for the file in a folder. Given a copy that was read before, it reads only what is new.
 * The ledger stays the same one if nothing has changed. */
bool copy_read(struct copy *copy, const char *folder, struct error *error);

struct copy_writer {
    struct copy copy;    /* As it is on disk, or all that could be saved. */
    struct error damage; /* Has a kind until the file has been written anew. */
    struct folder folder;
};

/* Makes the folder if need be, locks it, and reads any copy in it. Close it in any case. */
bool copy_writer_open(struct copy_writer *writer, const char *folder, struct error *error);
void copy_writer_close(struct copy_writer *writer);

/* Reads the file again, and notes any damage. */
void copy_writer_check(struct copy_writer *writer);

/* Makes the copy that ledger, all at once. When it returns true, that is on the disk. */
bool copy_writer_store(struct copy_writer *writer, const struct layer_about *about,
                       struct ledger *ledger, struct error *error);
/* The same for an orderly parcel. That leaves the writer with no ledger to go on from, so all that
 * may follow is to close it. */
bool copy_writer_store_parcel(const struct copy_writer *writer, const struct layer_about *about,
                              const struct parcel *parcel, struct error *error);
