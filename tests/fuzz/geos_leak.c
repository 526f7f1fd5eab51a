/* GEOS 3.11 leaks a few kilobytes inside its repair of some rings that run back along themselves.
 * The linker puts this around that call. It returns a copy, so that our own leaks still show. */
#include "geo/geos.h"

/* The names are the linker's and LeakSanitizer's. */
typeof(GEOSMakeValidWithParams_r) make_valid __asm__("__real_GEOSMakeValidWithParams_r");
typeof(make_valid) make_valid_unwatched __asm__("__wrap_GEOSMakeValidWithParams_r");
void stop_watching(void) __asm__("__lsan_disable");
void watch_again(void) __asm__("__lsan_enable");

GEOSGeometry *make_valid_unwatched(GEOSContextHandle_t context, const GEOSGeometry *geometry,
                                   const GEOSMakeValidParams *how) {
    stop_watching();
    GEOSGeometry *valid = make_valid(context, geometry, how);
    watch_again();
    GEOSGeometry *copy = valid ? GEOSGeom_clone_r(context, valid) : NULL;
    GEOSGeom_destroy_r(context, valid);
    return copy;
}
