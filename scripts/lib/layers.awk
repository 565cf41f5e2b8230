# The rules of scripts/check-layers. Takes every source file, by its path from the root.

BEGIN {
    # A layer may include itself and those before it.
    num_layers = split("base driver driver/cpu executor core texture graph interop", layers, " ")
    # Above the seam, only the choice of a device knows that there are two.
    device_selection = "src/core/process.c"
    for (i = 1; i < ARGC; i++)
        exists[ARGV[i]] = 1
}

function complain(message) {
    print FILENAME ":" FNR ": " message
    has_failed = 1
}

# The innermost layer that holds `path`, or 0.
function layer_of(path,    i, found) {
    for (i = 1; i <= num_layers; i++)
        if (index(path, "src/" layers[i] "/") == 1)
            found = i
    return found + 0
}

function normalize(path) {
    while (sub(/\/\.\//, "/", path) || sub(/[^\/.][^\/]*\/\.\.\//, "", path))
        continue
    return path
}

# The file that an include of `name` means: beside the includer, else under src/, else "".
function resolve(name,    folder, path) {
    folder = FILENAME
    sub(/[^\/]*$/, "", folder)
    if ((path = normalize(folder name)) in exists || (path = normalize("src/" name)) in exists)
        return path
    return ""
}

function check_include(name,    path) {
    path = resolve(name)
    if (FILENAME ~ /^include\// && name ~ /^cuda[^\/]*\.h$/)
        complain("a public header may not need the Toolkit's " name)
    else if (path !~ /^src\//)
        return
    else if (is_outsider)
        complain("includes " path ", but may use only public headers")
    else if (path ~ /^src\/driver\/cpu\// && FILENAME !~ /^src\/driver\/cpu\//)
        complain(path " is private to the CPU device")
    else if (layer && layer_of(path) > layer)
        complain("the " layers[layer] " layer may not include " path)
}

FNR == 1 {
    layer = layer_of(FILENAME)
    is_outsider = FILENAME ~ /^(include|kernels|tools|examples)\//
    if (FILENAME ~ /^src\// && !layer)
        complain("this file is in no layer")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
    split($0, parts, /["<>]/)
    check_include(parts[2])
}

/weir__driver_cpu/ && layer && FILENAME != device_selection &&
    FILENAME !~ /^src\/driver\/(cpu\/|driver\.h$)/ {
    complain("names the CPU device's table, which only " device_selection " may do")
}

/weir__/ && FILENAME ~ /^(tools|examples)\// {
    complain("uses an internal name")
}

END {
    exit has_failed
}
