#include "texture/names.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

weir_status weir__find_name(weir__namer namer, const char *what, const char *name,
                            uint32_t *value) {
    if (!name)
        return weir__invalid("name is NULL");
    for (uint32_t i = 0; namer(i); i++) {
        if (strcmp(name, namer(i)) == 0) {
            *value = i;
            return WEIR_OK;
        }
    }
    char known[WEIR__ERROR_BYTES] = "";
    size_t used = 0;
    for (uint32_t i = 0; namer(i) && used < sizeof known; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, i ? ", %s" : "%s", namer(i));
    return weir__fail(WEIR_ERR_NOT_FOUND, "no %s is called \"%.40s\" (try one of %s)", what, name,
                      known);
}
