/* Planning the copies that have an array at one end or at both, as ops/copy_op.h describes. */
#ifndef WEIR_TEXTURE_ARRAY_COPY_H
#define WEIR_TEXTURE_ARRAY_COPY_H

#include "texture/box.h"

/* With one array: checks its region and any pixels, and sets the extent that the span must fit. */
weir_status weir__measure_array_copy(weir__copy_ends *ends, weir__box *box);

/* Follows that, once the span has been checked. */
weir_status weir__plan_array_copy(weir__copy_op *copy, const weir__box *box);

/* With two arrays: checks their regions, sets the extent and plans the copy. */
weir_status weir__plan_array_to_array(weir__copy_op *copy);

#endif
