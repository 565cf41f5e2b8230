/*
 * Embeds the files of page/ as one document. So the program needs no file beside it, and a page
 * that has loaded at all is whole, even if the server stops just then.
 */
#include "server.h"

#define FILE_OF(name) ".incbin \"" PAGE_FOLDER "/" name "\"\n"
#define TEXT(text) ".ascii \"" text "\"\n"

// clang-format off
__asm__(".pushsection .rodata\n"
        ".global page_html\n"
        "page_html:\n"
        FILE_OF("index.html")
        TEXT("<style>")
        FILE_OF("style.css")
        TEXT("</style><script>'use strict';")
        FILE_OF("common.js")
        FILE_OF("view.js")
        FILE_OF("address.js")
        FILE_OF("controls.js")
        FILE_OF("images.js")
        FILE_OF("uploads.js")
        TEXT("</script></html>")
        ".byte 0\n"
        ".popsection");
// clang-format on
