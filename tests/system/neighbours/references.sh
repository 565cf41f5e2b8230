#!/bin/sh
# Runs references.py. A distribution's OpenCV is for its own Python, which PATH may hide.
here=$(dirname -- "$0")
has_opencv='import importlib.util as u, sys; sys.exit(not u.find_spec("cv2"))'
if ! python3 -c "$has_opencv" 2>/dev/null && /usr/bin/python3 -c "$has_opencv" 2>/dev/null; then
    exec /usr/bin/python3 -B -u -X faulthandler "$here/references.py"
fi
exec "$here/python.sh" "$here/references.py"
