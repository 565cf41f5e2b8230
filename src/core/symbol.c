#include "core/symbol.h"

uint64_t weir__new_symbol_id(void) {
    static _Atomic uint64_t count;
    return WEIR__SYMBOL_BIT | atomic_fetch_add(&count, 1) * WEIR__SYMBOL_BYTES % WEIR__SYMBOL_BIT;
}

weir__symbol *weir__find_symbol(const weir__symbols *symbols, uint64_t id) {
    for (size_t i = 0; i < symbols->count; i++)
        if (id - symbols->items[i].id < WEIR__SYMBOL_BYTES)
            return &symbols->items[i];
    return NULL;
}

uint64_t weir__resolve(const weir__symbols *symbols, uint64_t id) {
    const weir__symbol *symbol =
        symbols && id & WEIR__SYMBOL_BIT ? weir__find_symbol(symbols, id) : NULL;
    return symbol ? symbol->value + (id - symbol->id) : id;
}

weir_status weir__refuse_symbol(const void *handle) {
    const weir__handle *header = handle;
    return weir__fail(WEIR_ERR_INVALID_STATE,
                      "\"%s\" is %s that exists only in graphs, so it needs a builder or a capture "
                      "that weir began",
                      header->label, weir__type_name(header->cls->type));
}
