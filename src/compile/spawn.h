/* Running a compiler. No shell is involved, so no character of an argument is special. */
#ifndef WEIR_COMPILE_SPAWN_H
#define WEIR_COMPILE_SPAWN_H

#include "compile/bytes.h"

/*
 * Runs the program that is the first word of `command`, from PATH, and adds all that it prints to
 * `log`. If it fails, gives WEIR_ERR_COMPILE without a report, as the log has the reason.
 */
weir_status weir__spawn(const weir__bytes *command, weir__bytes *log);

#endif
