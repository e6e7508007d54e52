/* QuickJS itself, with the right reading of a local time.
 *
 * It looks up the zone's offset for a local time as if that were UTC, which is wrong for some hours round each change
 * of the clocks. One function serves both directions, so its uses are told apart by their lines. With another version
 * of QuickJS, this does not compile until they are found again. */

#include <stdint.h>

/* Minutes behind UTC, for milliseconds since 1970. */
static int offset_of_instant(int64_t instant);

/* As ECMAScript says, a time that was skipped or repeated has the offset from before the change. */
static int offset_of_local_time(int64_t local) {
    const int64_t minute = 60000, day = 1440 * minute, beyond_dates = 9000000000000000;
    if (local < -beyond_dates || local > beyond_dates) return 0;
    int before = offset_of_instant(local - day), after = offset_of_instant(local + day);
    if (offset_of_instant(local + before * minute) == before) return before;
    return offset_of_instant(local + after * minute) == after ? after : before;
}

#define JOIN(a, b) a##b
#define AT_LINE(line) JOIN(AT_LINE_, line)
#define getTimezoneOffset(time) AT_LINE(__LINE__)(time)
#define AT_LINE_49621 offset_of_instant
#define AT_LINE_57937 offset_of_instant
#define AT_LINE_58037 offset_of_local_time
#define AT_LINE_58836 offset_of_instant

#pragma clang diagnostic ignored "-Weverything"
/* There are no threads to share memory with. */
#define __STDC_NO_ATOMICS__ 1
#include "quickjs.c"
