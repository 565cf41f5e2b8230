weir_add_suite(random main.c action.c counted.c graphs.c late.c ledger.c memory.c native.c
               notifications.c outcome.c program.c program_run.c round.c script_run.c script_work.c
               blits.c steps.c streams.c table.c tokens.c watchdog.c)
weir_add_kernels(test-random random_kernels kernels.cu)
