#include "conditions.h"

#include <inttypes.h>
#include <string.h>

typedef enum verdict { MALFORMED, DIFFERS, MATCHES } verdict;

void conditions_print_tag(uint64_t version, char out[TAG_BYTES]) {
    snprintf(out, TAG_BYTES, "\"%" PRIu64 "\"", version);
}

/* `list` is '*', or tags between commas. A tag that starts with W/ is a weak one. */
static verdict compare(const char *list, const panorama *current, bool takes_weak) {
    char own[TAG_BYTES] = "";
    if (current)
        conditions_print_tag(current->version, own);
    if (list[0] == '*' && !list[1 + strspn(list + 1, " \t")])
        return current ? MATCHES : DIFFERS;
    verdict result = DIFFERS;
    while (*(list += strspn(list, ", \t"))) {
        bool is_weak = strncmp(list, "W/", 2) == 0;
        const char *tag = is_weak ? list + 2 : list;
        const char *end = *tag == '"' ? strchr(tag + 1, '"') : NULL;
        if (!end)
            return MALFORMED;
        list = end + 1;
        if ((takes_weak || !is_weak) && strncmp(tag, own, (size_t)(list - tag)) == 0)
            result = MATCHES;
    }
    return result;
}

bool conditions_check(const conditions *self, const panorama *current, problem *why) {
    verdict wanted = self->if_match ? compare(self->if_match, current, false) : MATCHES;
    verdict unwanted = self->if_none_match ? compare(self->if_none_match, current, true) : DIFFERS;
    if (wanted == MALFORMED || unwanted == MALFORMED)
        return refuse(why, 400, "%s must be * or versions in quotes, such as \"12\"",
                      wanted == MALFORMED ? "If-Match" : "If-None-Match");
    if (wanted == MATCHES && unwanted == DIFFERS)
        return true;
    if (!current)
        return refuse(why, 412, "there is no image of that name");
    return refuse(why, 412, "the name is taken by version %" PRIu64, current->version);
}
