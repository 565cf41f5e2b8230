weir_add_suite(blit-pixels pixels.c model.c)
weir_add_suite(blit-rules rules.c)
