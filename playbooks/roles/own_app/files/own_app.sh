#!/bin/sh
# own_app.sh BUILD PKG_CONFIG_PATH OUT FILE [library]: makes the program OUT from a user's C file or
# program, or a library for nictune-tenants, which has all that it calls.
set -eu
export PKG_CONFIG_PATH="$1/lib/pkgconfig${2:+:$2}"
case $4 in
*.c) ;;
*) exec install -m 700 "$4" "$3" ;;
esac

# pkg-config escapes what its paths need, for a shell to read again.
if [ "${5-}" = library ]; then
    flags="-shared -fPIC $(pkg-config --cflags nictune)"
else
    flags=$(pkg-config --cflags --libs nictune)
fi
said=$(eval 'cc -std=gnu11 -O2 -g -Wall -Werror=implicit-function-declaration -o "$3" "$4"' "$flags" 2>&1) || {
    printf '%s\n' "$said" >&2
    # The harness shows the last line.
    printf '%s\n' "$said" | grep -m 1 -E 'error:|undefined reference' >&2
    exit 1
}
printf '%s' "$said"
