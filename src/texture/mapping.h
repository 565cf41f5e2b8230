/* Gives deferred-mapping storage its memory and takes it away, while the device stays busy. */
#ifndef WEIR_TEXTURE_MAPPING_H
#define WEIR_TEXTURE_MAPPING_H

#include "texture/storage.h"

/* Inside a scope. */
bool weir__can_defer_mapping(weir_context *context);

/*
 * Inside a scope. On success `*is_ready` says whether any stream may use the storage now. If not,
 * the driver will not map this kind, or not yet, and the storage is good for nothing.
 */
weir_status weir__storage_map(weir_context *context, weir__storage *storage, bool *is_ready);

/* Inside a scope, once no work uses it. It keeps its tiles if the driver has not let go of them. */
void weir__storage_unmap(weir_context *context, weir__storage *storage);

#endif
